package history

import (
	"errors"
	"fmt"

	"systole/cib"
)

// ErrStale is wrapped in the refusal of a stamp that is too old.
var ErrStale = errors.New("a newer order has been seen")

// Floor is the highest stamp that an executor has accepted.
type Floor cib.Stamp

// Raise returns the floor after accepting a stamp, or refuses the stamp. Term 0,
// which a node uses for its orders to itself, passes and changes nothing.
func (f Floor) Raise(stamp cib.Stamp) (Floor, error) {
	switch {
	case stamp.Term == 0:
		return f, nil
	case stamp.Compare(cib.Stamp(f)) <= 0:
		return f, fmt.Errorf("order %d of term %d is refused: %w (%d of term %d)",
			stamp.Sequence, stamp.Term, ErrStale, f.Sequence, f.Term)
	default:
		return Floor(stamp), nil
	}
}
