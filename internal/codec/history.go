package codec

import (
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"systole/cib"
)

// A large cluster's status has tens of thousands of each of these. The library's
// test for an empty field copies the field to the heap, which took two thirds of
// the time to encode them, and it allocates each list twice.
func init() {
	omitZeros[cib.History]()
	omitZeros[cib.Agent]()
	omitZeros[cib.Operation]()
	omitZeros[cib.Digests]()
	omitZeros[cib.Stamp]()
	allocateOnce[cib.History]()
	allocateOnce[cib.Operation]()
}

// allocateOnce has lists of a type decoded into their final place.
func allocateOnce[T any]() {
	msgpack.Register([]T(nil), nil, func(decoder *msgpack.Decoder, value reflect.Value) error {
		length, err := decoder.DecodeArrayLen()
		if length < 0 || err != nil {
			return err
		}
		value.Grow(length)
		value.SetLen(length)
		for i := range length {
			if err := decoder.DecodeValue(value.Index(i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// omitZeros has a struct, all of whose fields are exported, encoded without those that are zero.
func omitZeros[T any]() {
	var names []string
	for field := range reflect.TypeFor[T]().Fields() {
		names = append(names, field.Name)
	}
	msgpack.Register(*new(T), func(encoder *msgpack.Encoder, value reflect.Value) error {
		present := make([]int, 0, 32)
		for i := range names {
			if !value.Field(i).IsZero() {
				present = append(present, i)
			}
		}
		if err := encoder.EncodeMapLen(len(present)); err != nil {
			return err
		}
		for _, i := range present {
			if err := encoder.EncodeString(names[i]); err != nil {
				return err
			}
			if err := encoder.EncodeValue(value.Field(i)); err != nil {
				return err
			}
		}
		return nil
	}, nil)
}
