package api

import "context"

// Before returns a transport that answers the mux's methods itself, whatever their rights, and passes all others on.
func (mux Mux) Before(next Transport) Transport {
	return TransportFunc(func(ctx context.Context, call Call) ([]byte, error) {
		if handler, isOwn := mux[call.Method]; isOwn {
			return handler.Serve(ctx, call)
		}
		return next.RoundTrip(ctx, call)
	})
}
