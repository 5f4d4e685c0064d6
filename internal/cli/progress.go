package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A progressBar shows a transfer on standard error, if that is a terminal.
type progressBar struct {
	name string
	// bar is made at the first report, which gives the size.
	bar *progressbar.ProgressBar
}

func (p *progressBar) options() sandbox.TransferOptions {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return sandbox.TransferOptions{}
	}
	return sandbox.TransferOptions{OnProgress: p.show}
}

func (p *progressBar) show(done, total int64) {
	if total == 0 {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription(printable(p.name)),
			progressbar.OptionShowBytes(true),
			progressbar.OptionUseIECUnits(true),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
		)
	}
	_ = p.bar.Set64(done) // A bar that cannot be drawn must not stop the transfer.
}

// end moves past the bar, so that an error gets a line of its own.
func (p *progressBar) end() {
	if p.bar != nil {
		_, _ = os.Stderr.WriteString("\n")
	}
}
