package browser

import (
	"fmt"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// SlowClick clicks an element as a hand does: it moves there, takes aim, presses, and releases a moment later.
// The place is not looked up again, so the click goes astray if the page moves or replaces the element meanwhile.
func (p *Page) SlowClick(selector string) {
	p.t.Helper()
	const moment = 120 * time.Millisecond
	centre := func() (x, y float64) {
		place := Evaluate[[2]float64](
			p,
			fmt.Sprintf("((r) => [r.x + 60, r.y + r.height / 2])(find(%q).getBoundingClientRect())", selector),
		)
		return place[0], place[1]
	}
	p.Await(`(find(%q).scrollIntoView({block: "nearest"}), true)`, selector)
	x, y := centre()
	p.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	x, y = centre()
	p.Do(
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y),
		chromedp.Sleep(moment),
		chromedp.MouseEvent(
			input.DispatchMouseEventTypeMousePressed,
			x,
			y,
			chromedp.ButtonLeft,
			chromedp.ClickCount(1),
		),
		chromedp.Sleep(moment),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
	)
}
