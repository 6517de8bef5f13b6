def model(dbt, session):
    return dbt.ref("stg_payments").project("id, cents * 2 as doubled")
