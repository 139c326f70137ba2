"""Pairs of an earlier loop's goal and a later goal that should recall it.

They are model-labelled, and were written before recall was first run on them. About a third share
no telling word, as goals that people write do not always.
"""

PAIRS = (
    (
        "fix the rounding of discounts in the cart",
        "cart total is a cent off when a discount applies",
    ),
    ("make the flaky checkout test pass", "checkout tests fail now and then in CI"),
    ("upgrade SQLAlchemy to version 2", "remove the deprecated SQLAlchemy query calls"),
    ("add pagination to the orders endpoint", "orders list returns too many rows, page it"),
    ("speed up the product search", "searching products takes four seconds"),
    ("handle an expired login session", "users get a 500 after being signed out"),
    ("send the invoice email as PDF", "invoices arrive without their attachment"),
    ("stop the nightly import from running out of memory", "the import job is killed at night"),
    ("validate postal codes in the address form", "the address form accepts an empty postcode"),
    ("retry failed webhook deliveries", "webhooks are lost when the receiver is down"),
    ("convert all timestamps to UTC", "dates shift by an hour around daylight saving"),
    ("add an index for the slow customer report", "the customer report times out"),
    ("escape HTML in product reviews", "a review can inject a script"),
    ("cache the exchange rates", "we call the currency API on every request"),
    ("write the migration that splits the name column", "add a migration for the phone column"),
    ("make the Docker image smaller", "the container build pulls in the compiler"),
    ("translate the error messages into German", "add French translations"),
    ("fix the race when two buyers take the last item", "stock goes negative under load"),
    ("rotate the log files", "the disk fills up with logs"),
    ("support refunds of part of an order", "a partial refund returns the whole amount"),
    ("add dark mode to the settings page", "text is unreadable in the dark theme"),
    ("limit the rate of password reset requests", "throttle login attempts"),
    ("remove the unused feature flags", "delete the flag for the old checkout"),
    ("resize uploaded images", "thumbnails are stretched"),
    ("export orders as CSV", "the CSV download breaks on commas"),
    ("make the mobile menu usable with a keyboard", "accessibility audit: navigation traps focus"),
    ("fix the VAT for EU customers", "wrong tax on orders from Spain"),
    ("add type annotations to the billing module", "make mypy pass on billing"),
    ("deduplicate newsletter subscribers", "people get the newsletter twice"),
    ("time out calls to the shipping provider", "the worker hangs when the carrier is slow"),
)
