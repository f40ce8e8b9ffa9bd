//! Indices with types of their own, so that a rank cannot be passed for a bin or a host.

use std::ops::{Add, Index, IndexMut, Range, Sub};

pub trait Id: Copy {
    fn index(self) -> usize;
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            pub fn all(count: usize) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
                (0..count).map(Self::new)
            }

            pub fn enumerate<I: IntoIterator>(items: I) -> impl Iterator<Item = (Self, I::Item)> {
                (0..).map(Self).zip(items)
            }
        }

        impl Id for $name {
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        id!(@index $name, [T]);
        id!(@index $name, Vec<T>);
    };
    (@index $name:ident, $list:ty) => {
        impl<T> Index<$name> for $list {
            type Output = T;

            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> IndexMut<$name> for $list {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}

id! {
    /// A recorded rank. They are counted without gaps, so after a missing rank this is not MPI's number.
    Rank
}

id! {
    /// A host of the job, in the order of their names.
    HostId
}

id! {
    /// A GPU of any host.
    GpuId
}

id! {
    /// A bin of an [`Axis`](crate::axis::Axis).
    Bin
}

impl Add<usize> for Bin {
    type Output = Self;

    fn add(self, bins: usize) -> Self {
        Self::new(self.index() + bins)
    }
}

/// It stops at the first bin.
impl Sub<usize> for Bin {
    type Output = Self;

    fn sub(self, bins: usize) -> Self {
        Self::new(self.index().saturating_sub(bins))
    }
}

/// Neighbouring bins, without `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bins {
    pub start: Bin,
    pub end: Bin,
}

impl Bins {
    pub fn new(start: Bin, end: Bin) -> Self {
        Self { start, end }
    }

    pub fn only(bin: Bin) -> Self {
        Self::new(bin, bin + 1)
    }

    pub fn indices(self) -> Range<usize> {
        self.start.index()..self.end.index()
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Bin> + Clone {
        self.indices().map(Bin::new)
    }

    pub fn len(self) -> usize {
        self.indices().len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn contains(self, bin: Bin) -> bool {
        (self.start..self.end).contains(&bin)
    }

    pub fn last(self) -> Bin {
        self.end - 1
    }
}

impl From<Range<usize>> for Bins {
    fn from(indices: Range<usize>) -> Self {
        Self::new(Bin::new(indices.start), Bin::new(indices.end))
    }
}
