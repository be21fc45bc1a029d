package api

import "context"

// Before returns a transport that answers the mux's own methods without checking rights, and forwards all other calls.
func (mux Mux) Before(next Transport) Transport {
	return TransportFunc(func(ctx context.Context, call Call) ([]byte, error) {
		if handler, isOwn := mux[call.Method]; isOwn {
			return handler.Serve(ctx, call)
		}
		return next.RoundTrip(ctx, call)
	})
}
