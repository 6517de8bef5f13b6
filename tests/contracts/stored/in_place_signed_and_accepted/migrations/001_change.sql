UPDATE raw.plans SET cents = cents * 2
