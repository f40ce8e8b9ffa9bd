//! `perfmpi._native`: annotations that cost too little to notice. It records nothing itself.

mod library;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::sync::Once;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString, PyType};

use crate::library::library;

/// As C reads it: up to its first null.
fn c_name(name: &Bound<PyString>) -> Vec<u8> {
    let mut bytes = name.to_string_lossy().into_owned().into_bytes();
    bytes.push(0);
    bytes
}

/// A named stretch of a thread's time. It may be entered any number of times, on any thread.
#[pyclass(frozen, module = "perfmpi._native")]
struct Region {
    #[pyo3(get)]
    name: Py<PyString>,
    c_name: Vec<u8>,
}

#[pymethods]
impl Region {
    #[new]
    fn new(name: Bound<PyString>) -> Self {
        Self { c_name: c_name(&name), name: name.unbind() }
    }

    fn __enter__(&self) {
        // SAFETY: the name is a C string.
        library().inspect(|library| unsafe { (library.begin_region)(self.c_name.as_ptr().cast()) });
    }

    fn __exit__(&self, _kind: &Bound<PyAny>, _error: &Bound<PyAny>, _traceback: &Bound<PyAny>) {
        // SAFETY: the name is a C string.
        library().inspect(|library| unsafe { (library.end_region)(self.c_name.as_ptr().cast()) });
    }

    fn __call__<'py>(this: &Bound<'py, Self>, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("perfmpi._decorate")?.call_method1("decorate", (this, function))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> (Bound<'py, PyType>, (Py<PyString>,)) {
        (this.get_type(), (this.get().name.clone_ref(this.py()),))
    }
}

/// Times a `with` block or a decorated function. As a bare `@region`, it takes the function's name.
#[pyfunction]
fn region<'py>(name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    // Finding one costs half of making it.
    static BY_NAME: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    const MAX_KEPT: usize = 4096;
    let python = name.py();
    if name.is_callable() {
        return python.import("perfmpi._decorate")?.call_method1("decorate_by_its_name", (name,));
    }
    let (name, known) =
        (name.cast::<PyString>()?, BY_NAME.get_or_init(python, || PyDict::new(python).unbind()).bind(python));
    if let Some(region) = known.get_item(name)? {
        return Ok(region);
    } else if known.len() >= MAX_KEPT {
        known.clear();
    }
    let region = Bound::new(python, Region::new(name.clone()))?.into_any();
    known.set_item(name, &region).map(|()| region)
}

/// Marks the end of one step, or iteration, of this rank.
#[pyfunction]
fn step() {
    // SAFETY: it has no preconditions.
    library().inspect(|library| unsafe { (library.step)() });
}

/// PyTorch warns where a tensor with a gradient is made a float in any other way than by `item`.
fn as_float(number: &Bound<PyAny>) -> PyResult<f64> {
    let is_plain = number.is_instance_of::<PyFloat>() || number.is_instance_of::<PyInt>();
    if is_plain || !number.hasattr(pyo3::intern!(number.py(), "item"))? {
        return number.extract();
    }
    if is_in_cuda_graph(number)? {
        return Err(PyValueError::new_err("it has no value while a CUDA graph is being captured"));
    }
    number.call_method0(pyo3::intern!(number.py(), "item"))?.extract()
}

/// Waiting for a tensor then would spoil the capture, which fails the program even if we catch our own error.
fn is_in_cuda_graph(number: &Bound<PyAny>) -> PyResult<bool> {
    let is_on_gpu = number.getattr_opt(pyo3::intern!(number.py(), "is_cuda"))?;
    if !is_on_gpu.map_or(Ok(false), |flag| flag.is_truthy())? {
        return Ok(false);
    }
    number.py().import("torch")?.getattr("cuda")?.call_method0("is_current_stream_capturing")?.is_truthy()
}

/// Records a number, such as the loss. It is looked at only while recording, so only then does a tensor wait for its GPU.
#[pyfunction]
fn value(name: &Bound<PyString>, number: &Bound<PyAny>) -> PyResult<()> {
    static COMPLAINED: Once = Once::new();
    // SAFETY: it has no preconditions.
    let Some(library) = library().filter(|library| unsafe { (library.is_on)() }) else { return Ok(()) };
    match as_float(number) {
        // SAFETY: the name is a C string.
        Ok(number) => unsafe { (library.value)(c_name(name).as_ptr().cast(), number) },
        // A program that runs without perfmpi must run with it.
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyException>(number.py()) => {
            let line = format!("perfmpi: the value {name:?} is left out, since it is no single number: {error}\n");
            COMPLAINED.call_once(|| drop(std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes())));
        }
        Err(interruption) => return Err(interruption),
    }
    Ok(())
}

/// Loads the library and has it record this process as a notebook's kernel. False if it records for another job already.
#[pyfunction]
fn attach(path: OsString, task: OsString) -> PyResult<bool> {
    let (path, task) = (CString::new(path.into_vec())?, CString::new(task.into_vec())?);
    let library = library::load(&path).map_err(PyOSError::new_err)?;
    // SAFETY: the task is a C string.
    Ok(unsafe { (library.attach)(task.as_ptr()) })
}

/// Returns once what has been annotated so far is in the recording.
#[pyfunction]
fn flush(python: Python) {
    // SAFETY: it has no preconditions.
    python.detach(|| library().inspect(|library| unsafe { (library.flush)() }));
}

#[pymodule(gil_used = false)]
mod _native {
    #[pymodule_export]
    use super::{Region, attach, flush, region, step, value};

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::library::find_preloaded();
        Ok(())
    }
}
