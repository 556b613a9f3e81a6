//! Says on standard error why the module is about to trap, in the words that the host looks for.

use std::io::Write;

use super::wasi::Output;

pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(Output(2), "{panic}");
    }));
}

/// On WASI the standard library reports a failed allocation itself. Here it only traps, and the hook for
/// that is not stable.
#[cfg(all(feature = "allocator", target_os = "unknown"))]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::io::Write;

    use crate::sys::wasi;

    struct Reporting;

    #[global_allocator]
    static ALLOCATOR: Reporting = Reporting;

    #[cold]
    fn report(size: usize) {
        let mut room = [0; 64];
        let mut rest = &mut room[..];
        let _ = writeln!(rest, "memory allocation of {size} bytes failed");
        let unused = rest.len();
        let _ = wasi::write(2, &room[..room.len() - unused]);
    }

    fn watch(memory: *mut u8, size: usize) -> *mut u8 {
        if memory.is_null() {
            report(size);
        }
        memory
    }

    // SAFETY: every call is passed on to System as it is, and report neither allocates nor unwinds.
    unsafe impl GlobalAlloc for Reporting {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            watch(System.alloc(layout), layout.size())
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            watch(System.alloc_zeroed(layout), layout.size())
        }

        unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            watch(System.realloc(memory, layout, size), size)
        }

        unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
            System.dealloc(memory, layout);
        }
    }
}
