package api

import (
	"github.com/klauspost/compress/s2"

	"systole/internal/codec"
)

// packAbove is the size from which a reply is worth compressing. A stream between nodes
// carries 256 KiB in each round trip, and a large cluster's status is many times that.
const packAbove = 32 << 10

// Packing returns a client that asks for large replies to be compressed. A short
// message can then unpack to [codec.MaxFrame], so the server must be a controller.
func (c *Client) Packing() *Client { return &Client{dial: c.dial, packing: true} }

// pack compresses the body, if it is large.
func (a *answer) pack() {
	if len(a.Body) > packAbove && len(a.Body) <= codec.MaxFrame {
		a.Body, a.Packed = s2.Encode(nil, a.Body), true
	}
}

// unpack returns the body of a packed answer.
func (c *Client) unpack(a answer) ([]byte, error) {
	if !c.packing {
		return nil, Errorf(CodeUnknown, "the reply is compressed, which was not asked for")
	}
	if size, _ := s2.DecodedLen(a.Body); size > codec.MaxFrame { // Decode reports a length that cannot be read.
		return nil, Errorf(CodeUnknown, "a reply of %d bytes is over the limit of %d MiB", size, codec.MaxFrame>>20)
	}
	body, err := s2.Decode(nil, a.Body)
	if err != nil {
		return nil, Errorf(CodeUnknown, "the reply is damaged: %v", err)
	}
	return body, nil
}
