//! Panics on request, so that what a bug of ours would do to a job can be tried on the library that is shipped.

use once_cell::race::OnceBox;

static PLACE: OnceBox<String> = OnceBox::new();

pub fn arm(place: &str) {
    PLACE.get_or_init(|| Box::new(place.to_owned()));
}

/// Marks a place that `PERFMPI_PANIC_IN` can name. None lies on the path of a usual call.
pub fn panic_if_asked(place: &str) {
    assert!(PLACE.get().is_none_or(|asked| asked != place), "PERFMPI_PANIC_IN={place}");
}
