package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox/library"
)

// globals is the library as the engine holds it. A part that a script names is installed
// in the script's snapshot. Each other global is an accessor that installs its part, for
// a script that reaches it by a computed name.
type globals struct {
	parts   []*part
	lazy    []global
	natives []library.Native
	// nativesObject is what every part is given.
	nativesObject value
}

type part struct {
	library.Part
	// bytecode is nil until a script names the part. It is never made where a script has run.
	bytecode []byte
}

type global struct {
	name atom
	part *part
}

// Like the language's own, the library's globals can be replaced and are not enumerable.
const globalFlags = qjs.MJS_PROP_CONFIGURABLE | qjs.MJS_PROP_WRITABLE

func (e *Engine) offerLibrary() {
	natives, call := library.Natives(), callback(e.machine, e.callNative)
	e.nativesObject = e.newObject()
	for i, name := range slices.Sorted(maps.Keys(natives)) {
		e.natives = append(e.natives, natives[name])
		e.define(e.nativesObject, e.newAtom(name), e.newFunction(name, call, i))
	}
	access := callback(e.machine, e.accessGlobal)
	for _, each := range library.Parts() {
		p := &part{Part: each}
		e.parts = append(e.parts, p)
		for _, name := range p.Globals {
			g, accessor := global{e.newAtom(name), p}, e.newFunction(name, access, len(e.lazy))
			e.lazy = append(e.lazy, g)
			qjs.XJS_DefinePropertyGetSet(e.tls, e.context, e.state().Fglobal_obj, g.name, accessor, e.hold(accessor), qjs.MJS_PROP_CONFIGURABLE)
		}
	}
}

// newFunction returns a function that calls back with an index.
func (m *machine) newFunction(name string, call uintptr, index int) value {
	address := m.place(name)
	defer m.release(address)
	return qjs.XJS_NewCFunction2(m.tls, m.context, call, address, 0, qjs.EJS_CFUNC_generic_magic, int32(index))
}

func (e *Engine) partsNamedIn(source string) (named []*part) {
	for _, p := range e.parts {
		if slices.ContainsFunc(p.Globals, func(name string) bool { return strings.Contains(source, name) }) {
			named = append(named, p)
		}
	}
	return named
}

func (e *Engine) compilePart(p *part) {
	if p.bytecode == nil {
		e.strip()
		p.bytecode = e.bytecodeOf(e.must(e.parsePart(p)))
	}
}

func (e *Engine) parsePart(p *part) value {
	qjs.XJS_SetStripInfo(e.tls, e.runtime, qjs.MJS_STRIP_DEBUG)
	defer qjs.XJS_SetStripInfo(e.tls, e.runtime, 0)
	return e.parse("<"+p.Name+">", p.Source)
}

// install runs a part, and sets those of its globals that a script has not replaced. It
// returns them all, or an exception.
func (e *Engine) install(p *part) value {
	var made value
	if p.bytecode != nil {
		made = e.functionOf(p.bytecode)
	} else {
		made = e.parsePart(p)
	}
	if !isException(made) {
		made = qjs.XJS_EvalFunction(e.tls, e.context, made)
	}
	if !isException(made) {
		made = e.call(made, e.nativesObject)
	}
	for _, g := range e.lazy {
		if g.part == p && !isException(made) && e.isAccessor(g.name) {
			e.setGlobal(g.name, e.get(made, g.name))
		}
	}
	return made
}

func (e *Engine) isAccessor(global atom) bool {
	const size = 4 * valueSize
	address := e.allocate(size)
	defer e.release(address)
	return qjs.XJS_GetOwnProperty(e.tls, e.context, address, e.state().Fglobal_obj, global) > 0 &&
		pointee[qjs.TJSPropertyDescriptor](address).Fflags&qjs.MJS_PROP_GETSET != 0
}

func (e *Engine) setGlobal(name atom, v value) {
	qjs.XJS_DefinePropertyValue(e.tls, e.context, e.state().Fglobal_obj, name, v, globalFlags)
}

// accessGlobal is both the getter and the setter of a global whose part is not installed.
func (e *Engine) accessGlobal(_ *libc.TLS, _ uintptr, _ value, count int32, args uintptr, index int32) value {
	g := e.lazy[index]
	if count > 0 {
		e.setGlobal(g.name, e.hold(*pointee[value](args)))
		return undefined()
	}
	made := e.install(g.part)
	if isException(made) {
		return made
	}
	return e.get(made, g.name)
}

func (e *Engine) callNative(_ *libc.TLS, _ uintptr, _ value, count int32, address uintptr, index int32) value {
	args := make([]any, count)
	for i, v := range array[value](address, int(count)) {
		var ok bool
		if args[i], ok = e.export(v); !ok {
			return e.throwTypeError(fmt.Sprintf("expected a string, a number or a Uint8Array, not %s", e.kindOf(v)))
		}
	}
	result, err := e.natives[index](&e.host, args)
	e.checkTime()
	if err != nil {
		return e.throwTypeError(err.Error())
	}
	switch result := result.(type) {
	case bool:
		return boolean(result)
	case float64:
		return number(result)
	case string:
		return e.newString(result)
	case []byte:
		return e.newBytes(result)
	case [][]string:
		return e.newTable(result)
	}
	return undefined()
}

// export returns a value as a native takes it. It runs no JavaScript.
func (m *machine) export(v value) (any, bool) {
	switch {
	case isNothing(v):
		return nil, true
	case isBoolean(v):
		return numberOf(v) != 0, true
	case isNumber(v):
		return numberOf(v), true
	case isString(v):
		return m.textOf(v)
	}
	return m.bytesOf(v)
}
