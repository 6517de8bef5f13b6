teams: {finance: {approval: human}}
