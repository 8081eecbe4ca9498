"""The clock and the processes of a solve."""
