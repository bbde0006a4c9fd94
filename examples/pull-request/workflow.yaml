name: pull-request
description: Reviews a GitHub pull request three ways, and posts one comment on it.
title: "{{ input.repository }}#{{ input.number }}"

trigger:
  on: webhook
  verify: github
  filter: >-
    has(trigger.payload.pull_request) && has(trigger.payload.action)
    && trigger.payload.action in ["opened", "reopened", "synchronize", "ready_for_review"]
    && !trigger.payload.pull_request.draft
  input:
    repository: "{{ trigger.payload.repository.full_name }}"
    number: "{{ trigger.payload.pull_request.number }}"
    commit: "{{ trigger.payload.pull_request.head.sha }}"
    changed_files: "{{ trigger.payload.pull_request.changed_files }}"

input:
  repository: string
  number: integer
  commit: string
  changed_files: integer

# One run for each pull request. A newer push cancels the run of the one before.
concurrency:
  key: "{{ input.repository }}#{{ input.number }}"
  on_conflict: replace

steps:
  # Pushes come in bursts, and only the last of one is worth a comment.
  - id: settle
    action: delay
    duration: 30s

  - id: files
    action: call_webhook
    method: GET
    url: "https://api.github.com/repos/{{ input.repository | path }}/pulls/{{ input.number }}/files?per_page=100"
    headers: &github
      Accept: application/vnd.github+json
      Authorization: "Bearer {{ secrets.github_token }}"

  - id: size
    needs: [files]
    action: run_skill
    skill: review-size
    with: &files {files: "{{ steps.files.output.json }}"}

  - id: tests
    needs: [files]
    action: run_skill
    skill: review-tests
    with: *files

  - id: leftovers
    needs: [files]
    action: run_skill
    skill: review-leftovers
    with: *files

  - id: write
    needs: [size, tests, leftovers]
    action: run_skill
    skill: write-comment
    with:
      commit: "{{ input.commit }}"
      unread: "{{ input.changed_files - size(steps.files.output.json) }}"
      findings: "{{ steps.size.output.findings + steps.tests.output.findings + steps.leftovers.output.findings }}"

  # GitHub takes no idempotency key, so a call that may have arrived is not sent again.
  - id: comment
    action: call_webhook
    method: POST
    url: "https://api.github.com/repos/{{ input.repository | path }}/issues/{{ input.number }}/comments"
    headers: *github
    json: {body: "{{ steps.write.output.text }}"}
    repeatable: false

output:
  comment: "{{ steps.write.output.text }}"
