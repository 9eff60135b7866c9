package engine

import (
	"unsafe"

	qjs "modernc.org/libquickjs"
)

// QuickJS is translated from C, and its pointers are numbers. They point into the heap or
// the C library's stack, neither of which Go's collector knows of.

// pointee returns the T at an address.
func pointee[T any](address uintptr) *T { return (*T)(unsafe.Add(nil, address)) }

// array returns the n values of T at an address.
func array[T any](address uintptr, n int) []T {
	if n == 0 {
		return []T{}
	}
	return unsafe.Slice(pointee[T](address), n)
}

func addressOf(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// callback returns a function as translated C calls it, and keeps it alive.
func callback[F any](m *machine, function F) uintptr {
	m.callbacks = append(m.callbacks, function)
	return *(*uintptr)(unsafe.Pointer(&function))
}

// elementsOf returns the memory of a Uint8Array as the interpreter sees it. The length
// that QuickJS's API gives is wrong once the array's buffer has been resized.
func elementsOf(v value) []byte {
	union := &pointee[qjs.TJSObject](uintptr(v.Fu.Fuint641)).Fu
	elements := &unsafe.Slice(unsafe.SliceData(union.Farray[:]), 1)[0]
	return array[byte](elements.Fu.Fvalues, int(elements.Fcount))
}

// collectorPhase returns a runtime's gc_phase, a bit field that the translation leaves unnamed.
func collectorPhase(runtime uintptr) *uint8 {
	before := &pointee[qjs.TJSRuntime](runtime).Ftmp_obj_list
	return (*uint8)(unsafe.Add(unsafe.Pointer(before), unsafe.Sizeof(*before)))
}
