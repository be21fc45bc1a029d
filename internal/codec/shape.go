package codec

import (
	"errors"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const maxDepth = 64

var errShape = errors.New("malformed message")

// checkShape refuses a message that nests too deep or claims more items than it
// holds. The decoder trusts both, and would run out of stack or memory.
func checkShape(data []byte) error {
	left := append(make([]uint64, 0, maxDepth+1), 1) // items still to come, at each depth
	for len(left) > 0 {
		top := len(left) - 1
		if left[top] == 0 {
			left = left[:top]
			continue
		}
		left[top]--
		size, items, ok := measure(data)
		if !ok || size > uint64(len(data)) || top == maxDepth {
			return errShape
		}
		data = data[size:]
		if items > 0 {
			left = append(left, items)
		}
	}
	return nil
}

// measure returns the bytes that the first item takes by itself, and how many
// items lie directly inside it.
func measure(data []byte) (size, items uint64, ok bool) {
	if len(data) == 0 {
		return 0, 0, false
	}
	count := func(width int) (n uint64) {
		for _, b := range data[1:min(1+width, len(data))] {
			n = n<<8 | uint64(b)
		}
		return n
	}
	switch code := data[0]; {
	case msgpcode.IsFixedString(code):
		return 1 + uint64(code&msgpcode.FixedStrMask), 0, true
	case msgpcode.IsFixedNum(code), code == msgpcode.Nil, code == msgpcode.True, code == msgpcode.False:
		return 1, 0, true
	case msgpcode.IsFixedMap(code):
		return 1, 2 * uint64(code&msgpcode.FixedMapMask), true
	case msgpcode.IsFixedArray(code):
		return 1, uint64(code & msgpcode.FixedArrayMask), true
	case code >= msgpcode.Uint8 && code <= msgpcode.Int64:
		return 1 + 1<<((code-msgpcode.Uint8)%4), 0, true
	case code == msgpcode.Float, code == msgpcode.Double:
		return 1 + 4<<(code-msgpcode.Float), 0, true
	case msgpcode.IsFixedExt(code):
		return 2 + 1<<(code-msgpcode.FixExt1), 0, true
	case code >= msgpcode.Str8 && code <= msgpcode.Str32:
		width := 1 << (code - msgpcode.Str8)
		return uint64(1+width) + count(width), 0, true
	case msgpcode.IsBin(code):
		width := 1 << (code - msgpcode.Bin8)
		return uint64(1+width) + count(width), 0, true
	case code >= msgpcode.Ext8 && code <= msgpcode.Ext32:
		width := 1 << (code - msgpcode.Ext8)
		return uint64(2+width) + count(width), 0, true
	case code == msgpcode.Array16, code == msgpcode.Array32:
		width := 2 << (code - msgpcode.Array16)
		return uint64(1 + width), count(width), true
	case code == msgpcode.Map16, code == msgpcode.Map32:
		width := 2 << (code - msgpcode.Map16)
		return uint64(1 + width), 2 * count(width), true
	}
	return 0, 0, false
}
