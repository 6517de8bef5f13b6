name: looking
profile: looking
flags: {send_anonymous_usage_stats: false}
vars:
  looking:
    hidden: [note]
