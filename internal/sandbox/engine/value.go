package engine

import (
	"math"
	"unicode/utf8"

	qjs "modernc.org/libquickjs"
)

type (
	// value is a JavaScript value, and atom the name of a property.
	value = qjs.TJSValue
	atom  = qjs.TJSAtom
)

const valueSize = 16

func tagged(tag int64, bits uint64) value {
	return value{Ftag: tag, Fu: qjs.TJSValueUnion{Fuint641: bits}}
}

func undefined() value { return tagged(qjs.EJS_TAG_UNDEFINED, 0) }

func boolean(b bool) value {
	if b {
		return tagged(qjs.EJS_TAG_BOOL, 1)
	}
	return tagged(qjs.EJS_TAG_BOOL, 0)
}

func integer(n int) value { return tagged(qjs.EJS_TAG_INT, uint64(uint32(n))) }

func number(n float64) value {
	if whole := int32(n); math.Float64bits(float64(whole)) == math.Float64bits(n) {
		return integer(int(whole))
	}
	return tagged(qjs.EJS_TAG_FLOAT64, math.Float64bits(n))
}

func isException(v value) bool { return v.Ftag == qjs.EJS_TAG_EXCEPTION }
func isObject(v value) bool    { return v.Ftag == qjs.EJS_TAG_OBJECT }
func isBoolean(v value) bool   { return v.Ftag == qjs.EJS_TAG_BOOL }
func isNothing(v value) bool   { return v.Ftag == qjs.EJS_TAG_UNDEFINED || v.Ftag == qjs.EJS_TAG_NULL }
func isNumber(v value) bool    { return v.Ftag == qjs.EJS_TAG_INT || v.Ftag == qjs.EJS_TAG_FLOAT64 }
func isString(v value) bool {
	return v.Ftag == qjs.EJS_TAG_STRING || v.Ftag == qjs.EJS_TAG_STRING_ROPE
}

func numberOf(v value) float64 {
	if v.Ftag == qjs.EJS_TAG_FLOAT64 {
		return math.Float64frombits(v.Fu.Fuint641)
	}
	return float64(int32(v.Fu.Fuint641))
}

func (m *machine) classOf(v value) qjs.TJSClassID { return qjs.XJS_GetClassID(m.tls, v) }
func (m *machine) isFunction(v value) bool        { return qjs.XJS_IsFunction(m.tls, m.context, v) != 0 }
func (m *machine) isArray(v value) bool           { return qjs.XJS_IsArray(m.tls, m.context, v) > 0 }

// hold takes a further reference to v.
func (m *machine) hold(v value) value { return qjs.XDupValue(m.tls, m.context, v) }

// drop gives a reference up.
func (m *machine) drop(v value) { qjs.XFreeValue(m.tls, m.context, v) }

func (m *machine) newObject() value { return qjs.XJS_NewObject(m.tls, m.context) }
func (m *machine) newArray() value  { return qjs.XJS_NewArray(m.tls, m.context) }

func (m *machine) newString(text string) value {
	address := m.place(text)
	defer m.release(address)
	return qjs.XJS_NewStringLen(m.tls, m.context, address, qjs.Tsize_t(len(text)))
}

func (m *machine) newAtom(name string) atom {
	address := m.place(name)
	defer m.release(address)
	return qjs.XJS_NewAtomLen(m.tls, m.context, address, qjs.Tsize_t(len(name)))
}

// newTable returns an array of arrays of strings.
func (m *machine) newTable(rows [][]string) value {
	table := m.newArray()
	for i, row := range rows {
		list := m.newArray()
		for j, text := range row {
			m.defineItem(list, j, m.newString(text))
		}
		m.defineItem(table, i, list)
	}
	return table
}

// newBytes returns a Uint8Array with a copy of data.
func (m *machine) newBytes(data []byte) value {
	args := m.arguments(integer(len(data)), undefined(), undefined())
	defer m.release(args)
	v := qjs.XJS_NewTypedArray(m.tls, m.context, 1, args, qjs.EJS_TYPED_ARRAY_UINT8)
	room, _ := m.bytesOf(v)
	copy(room, data)
	return v
}

// bytesOf returns the memory of a Uint8Array, which is valid until JavaScript next runs.
func (m *machine) bytesOf(v value) ([]byte, bool) {
	if m.classOf(v) != qjs.EJS_CLASS_UINT8_ARRAY {
		return nil, false
	}
	return elementsOf(v), true
}

// textOf returns String(v) as UTF-8, with U+FFFD for half a surrogate pair. Where that
// throws, the exception is left pending.
func (m *machine) textOf(v value) (string, bool) {
	address := qjs.XJS_ToCStringLen2(m.tls, m.context, m.out, v, 0)
	if address == 0 {
		return "", false
	}
	defer qjs.XJS_FreeCString(m.tls, m.context, address)
	text := array[byte](address, *pointee[int](m.out))
	if !utf8.Valid(text) {
		// Text beyond ASCII is a copy already.
		for i := range len(text) - 2 {
			if text[i] == 0xED && text[i+1] >= 0xA0 {
				copy(text[i:], string(utf8.RuneError))
			}
		}
	}
	return string(text), true
}

func (m *machine) get(object value, name atom) value {
	return qjs.XJS_GetPropertyInternal(m.tls, m.context, object, name, object, 0)
}

// define gives an object a plain property, whatever its prototypes say. It takes over the
// reference to v.
func (m *machine) define(object value, name atom, v value) {
	qjs.XJS_DefinePropertyValue(m.tls, m.context, object, name, v, qjs.MJS_PROP_C_W_E)
}

func (m *machine) defineItem(list value, index int, v value) {
	qjs.XJS_DefinePropertyValueUint32(m.tls, m.context, list, uint32(index), v, qjs.MJS_PROP_C_W_E)
}

// arguments returns the address of a copy of values, for the caller to release.
func (m *machine) arguments(values ...value) uintptr {
	address := m.allocate(len(values) * valueSize)
	copy(array[value](address, len(values)), values)
	return address
}

func (m *machine) call(function, argument value) value {
	args := m.arguments(argument)
	defer m.release(args)
	return qjs.XJS_Call(m.tls, m.context, function, undefined(), 1, args)
}

// exception returns what has been thrown, which is then no longer pending.
func (m *machine) exception() value { return qjs.XJS_GetException(m.tls, m.context) }

func (m *machine) throwTypeError(message string) value {
	format, text, list := m.place("%s"), m.place(message), m.allocate(8)
	defer m.release(format)
	defer m.release(text)
	defer m.release(list)
	*pointee[uintptr](list) = text
	return qjs.XJS_ThrowTypeError(m.tls, m.context, format, list)
}

// kindOf says what a value is, for a message.
func (m *machine) kindOf(v value) string {
	switch {
	case v.Ftag == qjs.EJS_TAG_UNDEFINED:
		return "undefined"
	case v.Ftag == qjs.EJS_TAG_NULL:
		return "null"
	case isBoolean(v):
		return "a boolean"
	case isNumber(v):
		return "a number"
	case isString(v):
		return "a string"
	case v.Ftag == qjs.EJS_TAG_SYMBOL:
		return "a symbol"
	case !isObject(v):
		return "a BigInt"
	case m.isFunction(v):
		return "a function"
	case m.isArray(v):
		return "an array"
	case m.classOf(v) == qjs.EJS_CLASS_PROMISE:
		return "a promise"
	case m.classOf(v) == qjs.EJS_CLASS_MAP:
		return "a Map"
	}
	return "an object"
}
