package codec

import (
	"bytes"
	"encoding"
	"errors"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The library looks a struct's type up for each value, and tests a field for emptiness by copying it to
// the heap, once for each struct around it. That was most of the time to encode a status or a journal's
// note. So plain structs, and the lists and pointers that lead to them, are walked here. The bytes are
// the library's, and it does all the rest.

// layout says how values of one type are written and read.
type layout struct {
	form form
	// fields are those of a struct, and element is that of a list or pointer.
	fields  []field
	element *layout
}

type form uint8

const (
	// byLibrary is every type that has no other form.
	byLibrary form = iota
	asString
	asInteger
	asStruct
	asList
	asPointer
)

type field struct {
	index int
	// key is its name, encoded.
	key    []byte
	layout *layout
	// isEmpty reports whether the field is left out.
	isEmpty func(reflect.Value) bool
}

var (
	// layouts has the finished layouts by their reflect.Type. Making one holds layingOut.
	layouts   sync.Map
	layingOut sync.Mutex
)

func layoutOf(t reflect.Type) *layout {
	if known, found := layouts.Load(t); found {
		return known.(*layout)
	}
	layingOut.Lock()
	defer layingOut.Unlock()
	begun := map[reflect.Type]*layout{}
	l := layOut(t, begun)
	for t, finished := range begun {
		layouts.Store(t, finished)
	}
	return l
}

// layOut makes a layout. A type that contains itself finds its own in begun.
func layOut(t reflect.Type, begun map[reflect.Type]*layout) *layout {
	if known, found := layouts.Load(t); found {
		return known.(*layout)
	}
	if begun[t] != nil {
		return begun[t]
	}
	l := &layout{form: formOf(t)}
	begun[t] = l
	switch l.form {
	case asList, asPointer:
		l.element = layOut(t.Elem(), begun)
	case asStruct:
		for f := range t.Fields() {
			key, _ := msgpack.Marshal(f.Name) // A string cannot fail.
			l.fields = append(l.fields, field{f.Index[0], key, layOut(f.Type, begun), emptinessOf(f.Type)})
		}
	default:
	}
	return l
}

func formOf(t reflect.Type) form {
	if encodesItself(t) {
		return byLibrary
	}
	switch kind := t.Kind(); {
	case kind == reflect.String:
		return asString
	case kind == reflect.Int || kind == reflect.Int64:
		return asInteger
	case kind == reflect.Struct && isPlain(t):
		return asStruct
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return asList
	case kind == reflect.Pointer && formOf(t.Elem()) == asStruct:
		return asPointer
	}
	return byLibrary
}

// isPlain reports whether the library writes each of a struct's fields, under the field's own name.
func isPlain(t reflect.Type) bool {
	for f := range t.Fields() {
		if !f.IsExported() || f.Anonymous || f.Tag.Get("msgpack") != "" {
			return false
		}
	}
	return true
}

func encodesItself(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case msgpack.CustomEncoder, msgpack.Marshaler, encoding.BinaryMarshaler, encoding.TextMarshaler,
		msgpack.CustomDecoder, msgpack.Unmarshaler, encoding.BinaryUnmarshaler, encoding.TextUnmarshaler:
		return true
	}
	return false
}

type zeroer interface{ IsZero() bool }

// emptinessOf returns the test for a value that need not be written, since it would be read back as the zero value.
func emptinessOf(t reflect.Type) func(reflect.Value) bool {
	switch kind := t.Kind(); {
	case kind == reflect.Struct && t.Implements(reflect.TypeFor[zeroer]()):
		return func(v reflect.Value) bool { return v.Interface().(zeroer).IsZero() }
	case kind == reflect.Slice || kind == reflect.Map:
		return func(v reflect.Value) bool { return v.Len() == 0 }
	}
	return reflect.Value.IsZero
}

// writer is the library's encoder, and the buffer that it writes to.
type writer struct {
	*msgpack.Encoder
	out *bytes.Buffer
}

func (w writer) write(l *layout, v reflect.Value) error {
	switch {
	case l.form == asString:
		return w.EncodeString(v.String())
	case l.form == asInteger:
		return w.EncodeInt(v.Int())
	case l.form == asStruct:
		return w.writeStruct(l, v)
	case l.form == byLibrary:
		return w.EncodeValue(v)
	case v.IsNil():
		return w.EncodeNil()
	case l.form == asPointer:
		return w.write(l.element, v.Elem())
	}
	err := w.EncodeArrayLen(v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		err = w.write(l.element, v.Index(i))
	}
	return err
}

func (w writer) writeStruct(l *layout, v reflect.Value) error {
	present := make([]*field, 0, 32)
	for i := range l.fields {
		if f := &l.fields[i]; !f.isEmpty(v.Field(f.index)) {
			present = append(present, f)
		}
	}
	if err := w.EncodeMapLen(len(present)); err != nil {
		return err
	}
	for _, f := range present {
		w.out.Write(f.key)
		if err := w.write(f.layout, v.Field(f.index)); err != nil {
			return err
		}
	}
	return nil
}

// reader is the library's decoder, and the buffer that it reads from. The message has passed [checkShape].
type reader struct {
	*msgpack.Decoder
	in *bytes.Buffer
}

// read fills in a zero value.
func (r reader) read(l *layout, v reflect.Value) error {
	switch l.form {
	case asString:
		text, err := r.DecodeString()
		v.SetString(text)
		return err
	case asInteger:
		number, err := r.DecodeInt64()
		v.SetInt(number)
		return err
	case asStruct:
		return r.readStruct(l, v)
	case asList:
		return r.readList(l, v)
	case asPointer:
		if code, _ := r.PeekCode(); code == msgpcode.Nil {
			return r.DecodeNil()
		}
		v.Set(reflect.New(v.Type().Elem()))
		return r.read(l.element, v.Elem())
	default:
		return r.DecodeValue(v)
	}
}

func (r reader) readList(l *layout, v reflect.Value) error {
	length, err := r.DecodeArrayLen()
	if length < 0 || err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), length, length))
	for i := 0; i < length && err == nil; i++ {
		err = r.read(l.element, v.Index(i))
	}
	return err
}

func (r reader) readStruct(l *layout, v reflect.Value) error {
	count, err := r.DecodeMapLen()
	// Fields come in the order of their declaration, unless the writer is of another version.
	for next := 0; count > 0 && err == nil; count-- {
		at := r.findField(l.fields, next)
		if at < 0 {
			err = errors.Join(r.Skip(), r.Skip())
			continue
		}
		f := &l.fields[at]
		r.in.Next(len(f.key))
		err, next = r.read(f.layout, v.Field(f.index)), at+1
	}
	return err
}

// findField returns the index of the field whose key comes next, or -1. It looks from the likeliest on.
func (r reader) findField(fields []field, likeliest int) int {
	for i := range fields {
		if at := (likeliest + i) % len(fields); bytes.HasPrefix(r.in.Bytes(), fields[at].key) {
			return at
		}
	}
	return -1
}
