//! A guest whose validation panics. The tests find lines by their comments.

static mut INPUT: [u64; 1024] = [0; 1024];

struct Shelf(Vec<i32>);

impl Shelf {
    #[inline(never)]
    fn pick(&self, at: usize) -> i32 {
        self.0[at] // picks
    }
}

/// Writes the message to standard error, which this target's library cannot.
#[cfg(hook)]
fn report(info: &std::panic::PanicHookInfo) {
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn fd_write(fd: u32, parts: *const [usize; 2], count: usize, written: *mut usize) -> u32;
    }
    let text = format!("{info}\n");
    unsafe { fd_write(2, &[text.as_ptr() as usize, text.len()], 1, &mut 0) };
}

#[no_mangle]
extern "C" fn sink_buffer(_size: usize) -> *mut u64 {
    (&raw mut INPUT).cast()
}

#[no_mangle]
extern "C" fn sink_validate(_at: usize, size: usize) -> i32 {
    #[cfg(hook)]
    std::panic::set_hook(Box::new(report));
    Shelf(std::hint::black_box(vec![0; 3])).pick(size) // validates
}

macro_rules! succeed {
    ($($name:ident)*) => {$(
        #[no_mangle]
        extern "C" fn $name(_at: usize, _size: usize) -> i32 {
            0
        }
    )*};
}

succeed!(sink_open sink_begin_epoch sink_write sink_barrier sink_drop);
