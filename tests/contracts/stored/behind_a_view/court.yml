owner: {max_overlap_days: 0, max_view_days: 30}
