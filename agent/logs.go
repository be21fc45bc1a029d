package agent

import (
	"context"
	"time"

	"systole/internal/logbook"
)

// keepLog returns the node's logbook, which from now on gets all that the options' logger does.
// The returned function writes the last entries.
func keepLog(options *Options) (book *logbook.Book, finish func()) {
	book = logbook.New(options.Root)
	options.Logger = book.Tee(options.Logger)
	ctx, stop := context.WithCancel(context.Background())
	written := make(chan struct{})
	go func() {
		defer close(written)
		book.Run(ctx)
	}()
	return book, func() {
		stop()
		select {
		case <-written:
		case <-time.After(200 * time.Millisecond): // A hung disk must not delay a restart.
		}
	}
}
