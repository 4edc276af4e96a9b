"""The commands of privacy officers and auditors."""
