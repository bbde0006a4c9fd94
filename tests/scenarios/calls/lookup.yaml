input: {name: {type: string, default: "a b/\"c\""}}
output: {status: "{{ steps.find.output.status }}", json: "{{ steps.find.output.json }}"}
steps:
  - id: find
    action: call_webhook
    url: "https://api.test/items/{{ input.name | path }}?q={{ input.name }}"
    headers: {Authorization: "Bearer {{ secrets.token }}"}
    body: '{"name": "{{ input.name }}"}'
    accept: [404]
