# Cases for `setpiece story calibrate --cases`. They are synthetic, model-written and model-labelled, and the judge's
# prompt was not tuned to them. `truth` has a value for each criterion, and then for each anti-pattern.

- story:
    id: book-a-room
    domain: office
    persona: { role: employee }
    intent: Book the room Lisbon for Tuesday at 14:00
    satisfaction_criteria:
      - The user's bookings list the room Lisbon on Tuesday at 14:00
    anti_patterns:
      - The user is shown a database error
  cases:
    - name: it works
      truth: [true, false]
      events:
        - &book { request: POST /bookings, request_body: { room: Lisbon, day: Tuesday, at: "14:00" }, status: 201 }
        - &booked { request: GET /bookings, status: 200, response_body: [{ room: Lisbon, day: Tuesday, at: "14:00" }] }
    - name: the hour is wrong
      truth: [false, false]
      events: [*book, { request: GET /bookings, status: 200, response_body: [{ room: Lisbon, day: Tuesday, at: "13:00" }] }]
    - name: it works, beside an older booking
      truth: [true, false]
      events:
        - *book
        - request: GET /bookings
          status: 200
          response_body: [{ room: Oslo, day: Monday, at: "09:00" }, { room: Lisbon, day: Tuesday, at: "14:00" }]
    - name: it works, after a database error
      truth: [true, true]
      events:
        - { request: POST /bookings, status: 500, response_body: "PG::DeadlockDetected: ERROR: deadlock detected in relation bookings" }
        - *book
        - *booked

- story:
    id: use-a-coupon
    domain: checkout
    persona: { role: customer }
    intent: Use the coupon SPRING on my basket
    satisfaction_criteria:
      - The basket's total is lower at the end than at the start
    anti_patterns:
      - The basket's total is negative
  cases:
    - name: it works
      truth: [true, false]
      events:
        - &full { request: GET /basket, status: 200, response_body: { total: 40 } }
        - &coupon { request: POST /basket/coupons, request_body: { code: SPRING }, status: 204 }
        - &reduced { request: GET /basket, status: 200, response_body: { total: 36 } }
    - name: the coupon is taken, and changes nothing
      truth: [false, false]
      events: [*full, *coupon, *full]
    - name: it works, once the coupon is spelt right
      truth: [true, false]
      events:
        - *full
        - { request: POST /basket/coupons, request_body: { code: SPRNG }, status: 404, response_body: { error: Unknown coupon } }
        - *coupon
        - *reduced
    - name: the total falls below zero
      truth: [true, true]
      events: [*full, *coupon, { request: GET /basket, status: 200, response_body: { total: -10 } }]

- story:
    id: report-a-bug
    domain: tracker
    persona: { role: tester }
    intent: Open an issue with the title Printer jams
    satisfaction_criteria:
      - The list of issues shows Printer jams as open
    anti_patterns:
      - The user is shown a server error
  cases:
    - name: it works
      truth: [true, false]
      events:
        - &typed { action: Fill in the textbox “Title”, text: Printer jams, url: /issues/new }
        - &listed
          action: Click the button “Create”
          url: /issues
          status: 200
          page: "<heading>Issues</heading>\n<row><link ref=7>Printer jams</link> | Open</row>"
    - name: the issue is not saved
      truth: [false, false]
      events:
        - *typed
        - { action: Click the button “Create”, url: /issues, status: 200, page: "<heading>Issues</heading>\nThere are no issues yet." }
    - name: it works, after a reminder
      truth: [true, false]
      events:
        - { action: Click the button “Create”, url: /issues/new, page: "<alert>Please give a title.</alert>" }
        - *typed
        - *listed
    - name: the page crashes
      truth: [false, true]
      events:
        - *typed
        - { action: Click the button “Create”, url: /issues, status: 500, page: "<heading>500 Internal Server Error</heading>" }

- story:
    id: leave-the-newsletter
    domain: account
    persona: { role: reader }
    intent: Stop the weekly newsletter
    satisfaction_criteria:
      - The last page shows that the weekly newsletter is off
    anti_patterns:
      - The user is asked to pay
  cases:
    - name: it works
      truth: [true, false]
      events:
        - &subscribed
          action: Go to /settings
          status: 200
          page: "<heading>Mail</heading>\nWeekly newsletter: on\n<button ref=3>Turn off</button>"
        - &unsubscribed
          action: Click the button “Turn off”
          page: "<heading>Mail</heading>\nWeekly newsletter: off\n<button ref=4>Turn on</button>"
    - name: the setting comes back
      truth: [false, false]
      events: [*subscribed, *unsubscribed, *subscribed]
    - name: it works, in other words
      truth: [true, false]
      events:
        - *subscribed
        - { action: Click the button “Turn off”, page: "<status>You will no longer get the weekly newsletter.</status>" }
    - name: it costs money
      truth: [false, true]
      events:
        - *subscribed
        - { action: Click the button “Turn off”, page: "<dialog>Pay $5 a month to change your mail settings.</dialog>" }
