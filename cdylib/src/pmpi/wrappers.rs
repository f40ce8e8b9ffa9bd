//! The entry point of each symbol, and the wrappers that those jump to: one for each number of arguments.
//!
//! The wrappers unwind, because a C++ error handler may throw through them.
#![allow(non_snake_case)]

use std::cell::Cell;
use std::ffi::c_int;

use super::intercept::{intercept, intercept_known};
use super::table::{ANY, SPECS};

macro_rules! word {
    ($argument:ident) => {
        usize
    };
}

macro_rules! wrappers {
    ($($name:ident($($argument:ident)*))*) => {$(
        unsafe extern "C-unwind" fn $name<const SPEC: usize>($($argument: usize,)* site: f64, entry: f64) -> c_int {
            #[inline(always)]
            unsafe fn invoke(function: usize, words: &[Cell<usize>]) -> c_int {
                let [$($argument),*] = words else { unreachable!("the wrapper passes its own arguments") };
                // SAFETY: `function` is the MPI function that the program called with these words.
                unsafe {
                    let function = std::mem::transmute::<usize, unsafe extern "C-unwind" fn($(word!($argument)),*) -> c_int>(function);
                    function($($argument.get()),*)
                }
            }
            let entry = entry.to_bits() as usize;
            let site = site.to_bits();
            let words = [$(Cell::new($argument)),*];
            // SAFETY: only an entry stub jumps here, with the arguments of the function that `entry` stands for.
            unsafe {
                match const { &if SPEC == ANY { None } else { Some(SPECS[SPEC]) } } {
                    Some(spec) => intercept_known::<SPEC>(spec, entry, site, &words, invoke),
                    None => intercept(entry, site, &words, invoke),
                }
            }
        }
    )*};
}

wrappers! {
    with_0()
    with_1(a)
    with_2(a b)
    with_3(a b c)
    with_4(a b c d)
    with_5(a b c d e)
    with_6(a b c d e f)
    with_7(a b c d e f g)
    with_8(a b c d e f g h)
    with_9(a b c d e f g h i)
    with_10(a b c d e f g h i j)
    with_11(a b c d e f g h i j k)
    with_12(a b c d e f g h i j k l)
    with_13(a b c d e f g h i j k l m)
}

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
