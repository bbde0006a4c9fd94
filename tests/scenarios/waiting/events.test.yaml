workflow: events.yaml
members: [ana, bo]
cases:
  - name: early events are kept in order, each for one step
    when:
      - send: {event: go, data: {n: 1}}
      - send: {event: go, data: {n: 2}}
      - restart: {down: 1m}
    expect: {output: {first: {n: 1}}, steps: {second: succeeded}}
  - name: an early event serves only one step
    when:
      - send: {event: go, data: {n: 1}}
      - restart: {down: 1m}
      - expect: {steps: {first: succeeded, second: waiting}}
      - advance: 1h
    expect: {output: {first: {n: 1}}, steps: {second: skipped}}
  - name: it waits for ever by default
    when: [{advance: 400d}, {send: {event: go}}, {send: {event: go}}, {send: {event: go}, result: closed}]
    expect: {status: succeeded, output: {first: {}}}
  - name: an unknown event and a bystander are refused
    when:
      - {send: {event: og}, result: invalid}
      - {send: {event: go, by: bo}, result: forbidden}
      - {cancel: {by: bo}, result: forbidden}
    expect: {status: waiting}
  - name: the requester and the owner may send and cancel
    when: [{start: {by: bo}}, {send: {event: go, by: bo}}, {send: {event: go, by: ana}}, {cancel: {by: bo}}]
    expect: {status: cancelled, steps: {pause: cancelled, first: skipped}}
