# promtool test rules alerts.test.yaml. Each alert is seen to stay quiet, and then to fire.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: paidonce_callback_silence_seconds{merchant="acme",account="paystack",instance="a"}
        values: 20400+60x60
      - series: paidonce_callback_silence_seconds{merchant="acme",account="paystack",instance="b"}
        values: 20400+60x60
      - series: paidonce_callback_silence_seconds{merchant="acme",account="stripe"}
        values: 30x60
    alert_rule_test:
      - { alertname: ProviderSilent, eval_time: 20m }
      - alertname: ProviderSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, merchant: acme, account: paystack }
            exp_annotations:
              summary: No callback from acme/paystack for six hours
              runbook: docs/runbook.md#providersilent

  - interval: 1m
    input_series:
      - series: paidonce_callbacks_total{merchant="acme",account="paystack",outcome="not_authentic"}
        values: 0+1x20 21+5x40
      - series: paidonce_callbacks_total{merchant="acme",account="paystack",outcome="stored"}
        values: 0+5x20 100x40
    alert_rule_test:
      - { alertname: SignaturesFailing, eval_time: 20m }
      - alertname: SignaturesFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: critical, merchant: acme, account: paystack }
            exp_annotations:
              summary: Most callbacks to acme/paystack are refused as not authentic
              runbook: docs/runbook.md#signaturesfailing

  - interval: 1m
    input_series:
      - series: paidonce_callbacks_total{merchant="acme",account="paystack",outcome="not_stored"}
        values: 0x5 1x14 2+1x40
    alert_rule_test:
      - { alertname: CallbacksNotStored, eval_time: 7m }
      - alertname: CallbacksNotStored
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Callbacks are being answered 503
              runbook: docs/runbook.md#callbacksnotstored

  - interval: 1m
    input_series:
      - series: paidonce_work_age_seconds{kind="event"}
        values: 0x10 0+60x50
    alert_rule_test:
      - { alertname: WorkStalled, eval_time: 16m }
      - alertname: WorkStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, kind: event }
            exp_annotations:
              summary: Stored event work has waited for over five minutes
              runbook: docs/runbook.md#workstalled

  - interval: 1m
    input_series:
      - series: paidonce_delivery_age_seconds{merchant="acme",destination="warehouse"}
        values: 0+60x60
      - series: paidonce_work_age_seconds{kind="fulfilment"}
        values: 0x8 0+60x50
    alert_rule_test:
      - { alertname: PaidButUnfulfilled, eval_time: 14m }
      - alertname: PaidButUnfulfilled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Paid orders are waiting to be fulfilled
              runbook: docs/runbook.md#paidbutunfulfilled
          - exp_labels: { severity: critical, merchant: acme, destination: warehouse }
            exp_annotations:
              summary: Paid orders are waiting to be fulfilled
              runbook: docs/runbook.md#paidbutunfulfilled

  - interval: 1m
    input_series:
      - series: paidonce_unknown_payout_age_seconds{merchant="acme"}
        values: 0+60x60
    alert_rule_test:
      - { alertname: PayoutUnknown, eval_time: 30m }
      - alertname: PayoutUnknown
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, merchant: acme }
            exp_annotations:
              summary: A payout of acme has had an unknown outcome for half an hour
              runbook: docs/runbook.md#payoutunknown

  - interval: 1m
    input_series:
      - series: paidonce_dead_letters{merchant="acme"}
        values: 3x20 4x40
    alert_rule_test:
      - { alertname: DeadLettersGrowing, eval_time: 20m }
      - alertname: DeadLettersGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, merchant: acme }
            exp_annotations:
              summary: acme has new dead letters
              runbook: docs/runbook.md#deadlettersgrowing

  - interval: 1m
    input_series:
      - series: paidonce_held_money{merchant="acme",currency="NGN"}
        values: 700x1500
      - series: paidonce_held_money{merchant="acme",currency="USD"}
        values: 0x1500
    alert_rule_test:
      - { alertname: MoneyHeld, eval_time: 23h }
      - alertname: MoneyHeld
        eval_time: 25h
        exp_alerts:
          - exp_labels: { severity: warning, merchant: acme, currency: NGN }
            exp_annotations:
              summary: acme has had NGN in suspense for a day
              runbook: docs/runbook.md#moneyheld

  - interval: 1m
    input_series:
      - series: paidonce_provider_request_duration_seconds_count{merchant="acme",account="paystack",outcome="bad_key"}
        values: 0+1x60
      - series: paidonce_provider_request_duration_seconds_count{merchant="acme",account="paystack",outcome="answered"}
        values: 0+9x20 180x40
    alert_rule_test:
      - { alertname: ProviderFailing, eval_time: 20m }
      - alertname: ProviderFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, merchant: acme, account: paystack }
            exp_annotations:
              summary: Most requests to acme/paystack fail
              runbook: docs/runbook.md#providerfailing

  - interval: 1m
    input_series:
      - series: paidonce_outgoing_paused{merchant="acme"}
        values: 1x300
    alert_rule_test:
      - { alertname: OutgoingPaused, eval_time: 3h }
      - alertname: OutgoingPaused
        eval_time: 5h
        exp_alerts:
          - exp_labels: { severity: warning, merchant: acme }
            exp_annotations:
              summary: Payouts and refunds of acme have been paused for four hours
              runbook: docs/runbook.md#outgoingpaused

  - interval: 1m
    input_series:
      - series: paidonce_dead_letters{merchant="acme"}
        values: 0x20 stale
    alert_rule_test:
      - { alertname: BooksUnwatched, eval_time: 20m }
      - alertname: BooksUnwatched
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker or API process is reporting on the books
              runbook: docs/runbook.md#booksunwatched
