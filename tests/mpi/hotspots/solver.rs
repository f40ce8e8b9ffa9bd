//! A command without MPI.

mod model {
    #[inline(never)]
    pub fn count(keys: &[u32]) -> usize {
        keys.iter().collect::<std::collections::HashSet<_>>().len() /* count */
    }
}

fn main() {
    let began = std::time::Instant::now();
    let keys: Vec<u32> = (0..100_000).collect();
    while began.elapsed().as_millis() < 1000 {
        std::hint::black_box(model::count(&keys));
    }
}
