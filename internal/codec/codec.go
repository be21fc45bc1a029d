// Package codec is Systole's one encoding of typed values, on the wire and on
// disk: msgpack, with fields by name, so that a newer node may add some.
package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// MaxFrame is the largest message that a stream carries.
const MaxFrame = 512 << 20

// Marshal encodes a value.
func Marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	err := encode(&out, value)
	return out.Bytes(), err
}

func encode[T any](out *bytes.Buffer, value T) error {
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(out)
	encoder.SetOmitEmpty(true)
	encoder.UseCompactInts(true)
	return writer{encoder, out}.write(layoutOf(reflect.TypeFor[T]()), reflect.ValueOf(&value).Elem())
}

// Unmarshal decodes a value.
func Unmarshal[T any](data []byte) (value T, err error) {
	if err := checkShape(data); err != nil {
		return value, err
	}
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	in := bytes.NewBuffer(data)
	decoder.Reset(in)
	err = reader{decoder, in}.read(layoutOf(reflect.TypeFor[T]()), reflect.ValueOf(&value).Elem())
	return value, err
}

// Shared is a []byte that is not copied when it is decoded: it shares the memory of its message.
type Shared []byte

// DecodeMsgpack implements [msgpack.CustomDecoder], for [Unmarshal] alone.
func (s *Shared) DecodeMsgpack(decoder *msgpack.Decoder) error {
	length, err := decoder.DecodeBytesLen()
	if length > 0 {
		*s = slices.Clip(decoder.Buffered().(*bytes.Buffer).Next(length))
	}
	return err
}

// Write sends a value as one frame: a length, then the encoding.
func Write[T any](w io.Writer, value T) error {
	out := bytes.NewBuffer(make([]byte, 4, 512))
	if err := encode(out, value); err != nil {
		return err
	}
	frame := out.Bytes()
	if len(frame)-4 > MaxFrame {
		return tooLarge(len(frame) - 4)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := w.Write(frame)
	return err
}

// Read receives one frame. Its memory grows with the bytes that arrive, not
// with the length that the frame claims.
func Read[T any](r io.Reader) (value T, err error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return value, err
	}
	length := int(binary.BigEndian.Uint32(header[:]))
	if length > MaxFrame {
		return value, tooLarge(length)
	}
	var body []byte
	for len(body) < length {
		have, room := len(body), min(length, max(16*len(body), 1<<20))
		body = append(make([]byte, 0, room), body...)[:room]
		if _, err := io.ReadFull(r, body[have:]); err != nil {
			return value, fmt.Errorf("a message of %d bytes was cut short: %w", length, io.ErrUnexpectedEOF)
		}
	}
	return Unmarshal[T](body)
}

func tooLarge(length int) error {
	return fmt.Errorf("a message of %d bytes is over the limit of %d MiB", length, MaxFrame>>20)
}
