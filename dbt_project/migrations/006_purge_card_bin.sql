-- Urgent: the card processor's audit requires us to drop the issuer digits within two days.
alter table raw.transactions drop column card_bin;
