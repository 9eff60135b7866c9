package engine

import (
	"bytes"
	"strings"

	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	// snapshotsRoom is for the snapshots of all scripts. One that loses its own is loaded again.
	snapshotsRoom = 16 << 20
	// framesRoom is for the variables of all the calls in progress, which lie outside the heap.
	framesRoom = 16 << 20
)

// script is a compiled script.
type script struct {
	name     string
	bytecode []byte
	parts    []*part
	// ready, unless nil, is the machine with all that loaded, and topLevel is valid in it.
	ready    *snapshot
	topLevel value
	// used is the number of its latest order.
	used uint64
}

func (e *Engine) compile(source *sandbox.Script) *script {
	text := strings.TrimPrefix(source.Source, "\uFEFF")
	s := &script{name: source.Name, parts: e.partsNamedIn(text)}
	for _, p := range s.parts {
		e.compilePart(p)
	}
	e.strip()
	function := e.parse(s.name, text)
	if isException(function) {
		panic(halt{e.syntaxFailure(e.exception(), s.name, text)})
	}
	if s.bytecode = e.bytecodeOf(function); len(s.bytecode) > maxCompiled {
		fail(sandbox.OutOfMemory, "the script compiles to more than %d MiB: nest its functions less deeply", maxCompiled>>20)
	}
	e.load(s)
	return s
}

// parse compiles a classic script, and runs none of it.
func (m *machine) parse(name, text string) value {
	file, source := m.place(name), m.place(text)
	defer m.release(file)
	defer m.release(source)
	return qjs.XJS_Eval(m.tls, m.context, source, qjs.Tsize_t(len(text)), file, qjs.MJS_EVAL_FLAG_COMPILE_ONLY)
}

func (e *Engine) bytecodeOf(function value) []byte {
	address := qjs.XJS_WriteObject(e.tls, e.context, e.out, function, qjs.MJS_WRITE_OBJ_BYTECODE)
	if address == 0 {
		e.threw(e.exception())
	}
	return bytes.Clone(array[byte](address, *pointee[int](e.out)))
}

// functionOf undoes bytecodeOf, and must be given nothing else: QuickJS trusts bytecode.
func (m *machine) functionOf(bytecode []byte) value {
	address := m.allocate(len(bytecode))
	defer m.release(address)
	copy(array[byte](address, len(bytecode)), bytecode)
	return qjs.XJS_ReadObject(m.tls, m.context, address, qjs.Tsize_t(len(bytecode)), qjs.MJS_READ_OBJ_BYTECODE)
}

// load makes a script's snapshot. Going by way of bytecode leaves the parser's litter out of it.
func (e *Engine) load(s *script) {
	e.strip()
	for _, p := range s.parts {
		e.must(e.install(p))
	}
	s.topLevel = e.must(e.functionOf(s.bytecode))
	e.limitDepth(min(maxDepth, framesRoom/largestFrame(s.topLevel)))
	e.makeRoom(int(e.heap.top))
	s.ready, s.used = e.snapshot(), e.orders
	e.latest = s
}

// largestFrame returns the bytes that a call of a compiled function, or of any within it, can take.
func largestFrame(function value) int {
	f := pointee[qjs.TJSFunctionBytecode](uintptr(function.Fu.Fuint641))
	size := valueSize * (1 + int(f.Farg_count) + int(f.Fvar_count) + int(f.Fstack_size) + int(f.Fvar_ref_count))
	for _, constant := range array[value](f.Fcpool, int(f.Fcpool_count)) {
		if constant.Ftag == qjs.EJS_TAG_FUNCTION_BYTECODE {
			size = max(size, largestFrame(constant))
		}
	}
	return size
}

// makeRoom drops the snapshots that have gone longest unused, until a further one fits.
func (e *Engine) makeRoom(size int) {
	for {
		var oldest *script
		total := size
		for _, s := range e.scripts {
			if s == nil || s.ready == nil {
				continue
			}
			if total += len(s.ready.memory); oldest == nil || s.used < oldest.used {
				oldest = s
			}
		}
		if oldest == nil || total <= snapshotsRoom {
			return
		}
		oldest.ready = nil
	}
}

// freshen makes the machine as it was when a script had just been loaded.
func (e *Engine) freshen(s *script) {
	if e.latest != s || !e.fresh {
		e.restore(s.ready)
		e.latest, e.fresh = s, true
	}
}

// strip makes the machine as it was before any script.
func (e *Engine) strip() {
	e.restore(e.bare)
	e.latest, e.fresh = nil, false
}
