// A backend in Rust, with one kernel. It declares what it uses of opkit.h, as bindgen would.
use std::os::raw::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};

const FLOAT32: i32 = 10;

type Function = Option<unsafe extern "C" fn(call: *mut c_void) -> c_int>;

#[repr(C)]
pub struct Backend {
    struct_size: usize,
    internal: usize,
    name: *const c_char, // opkit owns the struct, so the later fields can be left out
}

#[repr(C)]
struct Kernel {
    struct_size: usize,
    op: *const c_char,
    dtype: i32,
    layout: i32,
    run: Function,
    accept: Function,
    pack: Function,
    withdraw: Function,
    context: *mut c_void,
    min_work: i64,
    extensions: *const c_char,
    features: *const c_char,
    precision: i32,
    flags: u64,
}

#[repr(C)]
struct Row {
    struct_size: usize,
    count: i64,
    out: *mut f32,
    inputs: [*const f32; 3],
    step: [i64; 3],
}

extern "C" {
    fn opkit_add_kernel(backend: *mut Backend, kernel: *const Kernel);
    fn opkit_elementwise(call: *mut c_void, body: unsafe extern "C" fn(*mut c_void, &Row), context: *mut c_void) -> c_int;
}

// The output may be the input's memory, so neither can be a slice.
unsafe extern "C" fn reciprocal_row(_: *mut c_void, row: &Row) {
    for i in 0..row.count as usize {
        let x = *row.inputs[0].add(i * row.step[0] as usize);
        *row.out.add(i) = 1.0 / x;
    }
}

unsafe extern "C" fn reciprocal(call: *mut c_void) -> c_int {
    opkit_elementwise(call, reciprocal_row, null_mut())
}

#[no_mangle]
pub unsafe extern "C" fn opkit_describe(backend: *mut Backend) {
    (*backend).name = "rusty\0".as_ptr().cast();
    let kernel = Kernel {
        struct_size: std::mem::size_of::<Kernel>(),
        op: "reciprocal\0".as_ptr().cast(),
        dtype: FLOAT32,
        layout: 0,
        run: Some(reciprocal),
        accept: None,
        pack: None,
        withdraw: None,
        context: null_mut(),
        min_work: 0,
        extensions: null(),
        features: null(),
        precision: 0,
        flags: 0,
    };
    opkit_add_kernel(backend, &kernel);
}
