teams: {finance: {notice_days: 20, freezes: [{start: 2026-03-21, end: 2026-03-24, reason: Quarter close}]}}
owner: {name: platform, deadline: 2026-12-31}
