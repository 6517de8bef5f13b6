name: consumers
profile: consumers
flags: {send_anonymous_usage_stats: false}
