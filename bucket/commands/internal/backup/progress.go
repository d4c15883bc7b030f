package backup

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/platformd/platformd/shared/cli"
)

const (
	barWidth     = 20
	barInterval  = 200 * time.Millisecond
	lineInterval = 10 * time.Second
	// clearLine goes to the start of the line and erases it.
	clearLine = "\r\x1b[K"
)

// Progress shows how far a run is: as a bar on a terminal, and otherwise as a line every few seconds.
type Progress struct {
	out        io.Writer
	onTerminal bool
	stop       chan struct{}
	ticker     sync.WaitGroup

	mu sync.Mutex
	// total is known once counted is true.
	counted     bool
	done, total amount
}

type amount struct{ objects, bytes int64 }

// NewProgress shows progress until Close.
func NewProgress(out io.Writer, onTerminal bool) *Progress {
	p := &Progress{out: out, onTerminal: onTerminal, stop: make(chan struct{})}
	interval := lineInterval
	if onTerminal {
		interval = barInterval
	}
	p.ticker.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-p.stop:
				return
			case <-tick:
				p.show()
			}
		}
	})
	return p
}

// Close leaves the bar as it ended.
func (p *Progress) Close() {
	close(p.stop)
	p.ticker.Wait()
	if !p.onTerminal {
		return
	}
	if p.counted {
		fmt.Fprintln(p.out, clearLine+p.line())
	} else {
		fmt.Fprint(p.out, clearLine)
	}
}

// Say prints a line that stays.
func (p *Progress) Say(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onTerminal {
		fmt.Fprint(p.out, clearLine)
	}
	fmt.Fprintln(p.out, cli.OneLine(fmt.Sprintf(format, args...)))
}

// begin ends the count and starts the work.
func (p *Progress) begin(objects, bytes int64) {
	p.mu.Lock()
	p.counted, p.done, p.total = true, amount{}, amount{objects, bytes}
	p.mu.Unlock()
	p.show()
}

func (p *Progress) advance(objects, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done.objects += objects
	p.done.bytes += bytes
}

func (p *Progress) show() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onTerminal {
		fmt.Fprint(p.out, clearLine+p.line())
	} else {
		fmt.Fprintln(p.out, p.line())
	}
}

func (p *Progress) line() string {
	if !p.counted {
		return fmt.Sprintf("counting: %d objects, %s", p.done.objects, cli.Bytes(p.done.bytes))
	}
	// An object counts as some bytes more, for the requests that even an empty one takes.
	const perObject = 64 << 10
	share := 1.0
	if total := p.total.bytes + p.total.objects*perObject; total > 0 {
		share = min(max(float64(p.done.bytes+p.done.objects*perObject)/float64(total), 0), 1)
	}
	line := fmt.Sprintf("%3d%%  %d/%d objects  %s/%s", int(share*100), p.done.objects, p.total.objects, cli.Bytes(p.done.bytes), cli.Bytes(p.total.bytes))
	if !p.onTerminal {
		return line
	}
	return fmt.Sprintf("[%-*s] %s", barWidth, strings.Repeat("=", int(share*barWidth)), line)
}
