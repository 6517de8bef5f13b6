DELETE FROM raw.plans WHERE region = 'south'
