"""Why a solve failed, in the user's terms."""
