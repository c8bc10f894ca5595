# Prometheus rules about money. Every worker and API process reports the same gauges, hence each `max`.
groups:
  - name: paidonce
    rules:
      - alert: ProviderSilent
        expr: max by (merchant, account) (paidonce_callback_silence_seconds) > 6 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No callback from {{ $labels.merchant }}/{{ $labels.account }} for six hours"
          runbook: docs/runbook.md#providersilent

      - alert: SignaturesFailing
        expr: >-
          sum by (merchant, account) (increase(paidonce_callbacks_total{outcome="not_authentic"}[15m]))
          > 2 + sum by (merchant, account) (increase(paidonce_callbacks_total{outcome=~"stored|repeat"}[15m]))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Most callbacks to {{ $labels.merchant }}/{{ $labels.account }} are refused as not authentic"
          runbook: docs/runbook.md#signaturesfailing

      - alert: CallbacksNotStored
        expr: sum(increase(paidonce_callbacks_total{outcome="not_stored"}[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Callbacks are being answered 503"
          runbook: docs/runbook.md#callbacksnotstored

      - alert: WorkStalled
        expr: max by (kind) (paidonce_work_age_seconds{kind!="fulfilment"}) > 300
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Stored {{ $labels.kind }} work has waited for over five minutes"
          runbook: docs/runbook.md#workstalled

      - alert: PaidButUnfulfilled
        expr: >-
          max by (merchant, destination) (paidonce_delivery_age_seconds) > 900
          or max(paidonce_work_age_seconds{kind="fulfilment"}) > 300
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Paid orders are waiting to be fulfilled"
          runbook: docs/runbook.md#paidbutunfulfilled

      - alert: PayoutUnknown
        expr: max by (merchant) (paidonce_unknown_payout_age_seconds) > 1800
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A payout of {{ $labels.merchant }} has had an unknown outcome for half an hour"
          runbook: docs/runbook.md#payoutunknown

      - alert: DeadLettersGrowing
        expr: max by (merchant) (paidonce_dead_letters) > min by (merchant) (min_over_time(paidonce_dead_letters[1h]))
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.merchant }} has new dead letters"
          runbook: docs/runbook.md#deadlettersgrowing

      - alert: MoneyHeld
        expr: max by (merchant, currency) (paidonce_held_money) != 0
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.merchant }} has had {{ $labels.currency }} in suspense for a day"
          runbook: docs/runbook.md#moneyheld

      - alert: ProviderFailing
        expr: >-
          sum by (merchant, account) (rate(paidonce_provider_request_duration_seconds_count{outcome=~"bad_key|not_sent|unclear"}[15m]))
          > 0.5 * sum by (merchant, account) (rate(paidonce_provider_request_duration_seconds_count[15m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Most requests to {{ $labels.merchant }}/{{ $labels.account }} fail"
          runbook: docs/runbook.md#providerfailing

      - alert: OutgoingPaused
        expr: max by (merchant) (paidonce_outgoing_paused) == 1
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: "Payouts and refunds of {{ $labels.merchant }} have been paused for four hours"
          runbook: docs/runbook.md#outgoingpaused

      - alert: BooksUnwatched
        expr: absent(paidonce_dead_letters)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No worker or API process is reporting on the books"
          runbook: docs/runbook.md#booksunwatched
