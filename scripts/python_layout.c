/* Prints, as Rust, where the CPython whose headers it is compiled with keeps what a stack needs. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>
#include <stdio.h>

#include "frameobject.h"
#include "internal/pycore_interp.h"
#include "internal/pycore_runtime.h"
#define MINOR PY_MINOR_VERSION
#if MINOR >= 14
#include "internal/pycore_interpframe_structs.h"
#elif MINOR >= 11
#include "internal/pycore_frame.h"
#endif

#define FIELD(name, type, member) printf(name ": %zu, ", offsetof(type, member))

/* From 3.13, `_PyRuntime` begins with a table of offsets. It holds also where a patch release moves a member. */
#define LISTED(entry) offsetof(_PyRuntimeState, debug_offsets.entry)
#if MINOR >= 13
#define OFFSET(name, type, member, entry) printf(name ": Offset::Listed(%zu), ", LISTED(entry))
#else
#define OFFSET(name, type, member, entry) printf(name ": Offset::At(%zu), ", offsetof(type, member))
#endif

static void print_threads(void) {
    printf("threads: Threads { ");
    OFFSET("first_interpreter", _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
    OFFSET("next_interpreter", PyInterpreterState, next, interpreter_state.next);
#if MINOR >= 11
    OFFSET("first", PyInterpreterState, threads.head, interpreter_state.threads_head);
#else
    OFFSET("first", PyInterpreterState, tstate_head, none);
#endif
    OFFSET("next", PyThreadState, next, thread_state.next);
    OFFSET("interpreter", PyThreadState, interp, thread_state.interp);
    OFFSET("pthread", PyThreadState, thread_id, thread_state.thread_id);
#if MINOR >= 13
    printf("innermost: &[Offset::Listed(%zu)]", LISTED(thread_state.current_frame));
#elif MINOR >= 11
    printf("innermost: &[Offset::At(%zu), Offset::At(%zu)]", offsetof(PyThreadState, cframe),
           offsetof(_PyCFrame, current_frame));
#else
    printf("innermost: &[Offset::At(%zu)]", offsetof(PyThreadState, frame));
#endif
    printf("},\n");
}

static void print_frame(void) {
    printf("frame: Frame { ");
#if MINOR >= 11
    FIELD("caller", _PyInterpreterFrame, previous);
#if MINOR >= 13
    FIELD("code", _PyInterpreterFrame, f_executable);
    printf("position: Position::Pointer { ");
    FIELD("at", _PyInterpreterFrame, instr_ptr);
#else
    FIELD("code", _PyInterpreterFrame, f_code);
    printf("position: Position::Pointer { ");
    FIELD("at", _PyInterpreterFrame, prev_instr);
#endif
    FIELD("first", PyCodeObject, co_code_adaptive);
    FIELD("owner", _PyInterpreterFrame, owner);
    printf("last_own_owner: %d }, ", FRAME_OWNED_BY_FRAME_OBJECT);
#else
    FIELD("caller", PyFrameObject, f_back);
    FIELD("code", PyFrameObject, f_code);
    printf("position: Position::Index { at: %zu, unit: %d }, ", offsetof(PyFrameObject, f_lasti), MINOR == 9 ? 1 : 2);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
    printf("copies: Some(Copies { ");
    FIELD("index", _PyInterpreterFrame, tlbc_index);
    FIELD("array", PyCodeObject, co_tlbc);
    FIELD("entries", _PyCodeArray, entries);
    printf("}) },\n");
#else
    printf("copies: None },\n");
#endif
}

static void print_code(void) {
    printf("code: Code { ");
    FIELD("object_type", PyObject, ob_type);
    FIELD("flags", PyCodeObject, co_flags);
    printf("resumable: %d, ", CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
    FIELD("first_line", PyCodeObject, co_firstlineno);
    FIELD("file", PyCodeObject, co_filename);
    FIELD("name", PyCodeObject, co_name);
#if MINOR >= 10
    FIELD("lines", PyCodeObject, co_linetable);
#else
    FIELD("lines", PyCodeObject, co_lnotab);
#endif
    printf("},\nbytes: Bytes { ");
    FIELD("length", PyVarObject, ob_size);
    FIELD("content", PyBytesObject, ob_sval);
    printf("},\n");
}

/* A bit field has no address, so its place is found by setting it. */
#define LOWEST_BIT(name, member)                      \
    do {                                              \
        PyASCIIObject text = {.state.member = 1};     \
        unsigned int bits;                            \
        memcpy(&bits, &text.state, sizeof bits);      \
        printf(name ": %d, ", __builtin_ctz(bits));   \
    } while (0)

static void print_text(void) {
    printf("text: Text { ");
    FIELD("length", PyASCIIObject, length);
    FIELD("state", PyASCIIObject, state);
    LOWEST_BIT("width_bit", kind);
    LOWEST_BIT("compact_bit", compact);
    LOWEST_BIT("ascii_bit", ascii);
    printf("ascii: %zu, other: %zu },\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
}

static void print_collector(void) {
#if MINOR >= 13
    printf("collector: Collector::Listed { state: %zu, flag: %zu },\n", LISTED(interpreter_state.gc),
           LISTED(gc.collecting));
#else
    printf("collector: Collector::At { ");
    FIELD("generations", PyInterpreterState, gc.generations);
    FIELD("youngest", PyInterpreterState, gc.generation0);
    FIELD("flag", PyInterpreterState, gc.collecting);
    printf("},\n");
#endif
}

int main(void) {
#ifdef Py_GIL_DISABLED
    printf("Layout { minor: %d, is_free_threaded: true,\n", MINOR);
#else
    printf("Layout { minor: %d, is_free_threaded: false,\n", MINOR);
#endif
    print_threads();
    print_frame();
    print_code();
    print_text();
    print_collector();
    printf("},\n");
}
