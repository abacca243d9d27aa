"""The former home of these names."""

from ray_warmstart.store.privacy import names_account

names_password = names_account
