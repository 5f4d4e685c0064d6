//go:build linux

package gvisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A boxProvider is the pool's [box.Restorer].
type boxProvider struct {
	files  *cache.Cache
	config *box.Config
	// limits is nil if boxes have no cgroup.
	limits *cgroupLimits
	// programs and settings are those of every new box.
	programs programs
	settings string

	// mu guards the templates that have been opened, and is held while one is fetched.
	mu        sync.Mutex
	templates map[templateName]*checkpoint.Template
	// making guards current, the template of new boxes, and is held while that is made.
	making  sync.Mutex
	current *checkpoint.Template

	stop    context.CancelFunc
	sweeper sync.WaitGroup
}

// newBoxProvider sweeps once, and goes on sweeping until it is closed.
func newBoxProvider(files *cache.Cache, programs programs, config *box.Config, rootless bool) *boxProvider {
	p := &boxProvider{
		files:     files,
		config:    config,
		programs:  programs,
		settings:  settingsDigest(config, rootless),
		templates: map[templateName]*checkpoint.Template{},
	}
	if !rootless {
		p.limits = newCgroupLimits(config)
	}
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	p.sweep()
	p.sweeper.Go(func() { p.keepSweeping(ctx) })
	return p
}

func (p *boxProvider) rootless() bool { return p.limits == nil }

func (p *boxProvider) close() {
	p.stop()
	p.sweeper.Wait()
	p.sweep()
}

// Create restores a box from the template. If that turns out to be damaged, it makes another.
func (p *boxProvider) Create(ctx context.Context) (_ box.Box, err error) {
	defer p.hidePaths(&err)
	b, err := p.createOnce(ctx)
	if errors.Is(err, checkpoint.ErrDamaged) {
		return p.createOnce(ctx)
	}
	return b, err
}

func (p *boxProvider) createOnce(ctx context.Context) (box.Box, error) {
	template, err := p.currentTemplate(ctx)
	if err != nil {
		return nil, err
	}
	return p.launchFrom(ctx, template, func() (string, error) { return template.Dir, template.Verify() })
}

func (p *boxProvider) Restore(ctx context.Context, template *checkpoint.Template, write func(dir string) error) (_ box.Box, err error) {
	defer p.hidePaths(&err)
	image, err := p.files.NewFolder()
	if err != nil {
		return nil, err
	}
	// gVisor may still be reading the files, but it has them open.
	defer image.Remove()
	return p.launchFrom(ctx, template, func() (string, error) { return image.Dir(), write(image.Dir()) })
}

func (p *boxProvider) launchFrom(ctx context.Context, template *checkpoint.Template, image func() (string, error)) (box.Box, error) {
	name, err := p.parseTemplateName(template.Name())
	if err != nil {
		return nil, err
	}
	b, err := p.launch(ctx, name, image)
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Attach fails while another daemon holds the box. That one stores the box's checkpoint, which serves as well.
func (p *boxProvider) Attach(_ context.Context, name string) (_ box.Box, err error) {
	defer p.hidePaths(&err)
	folder, err := p.files.AwaitFolder(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, cache.ErrHeld) {
		return nil, sandbox.ErrSandboxGone
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", box.ErrUnavailable, err)
	}
	b := &sandboxBox{provider: p, folder: folder}
	template, err := os.ReadFile(b.path(keptFile))
	if err == nil {
		b.template, err = p.parseTemplateName(string(template))
	}
	if err == nil {
		err = b.checkCgroup()
	}
	if err == nil {
		err = b.openPipes()
	}
	if err != nil {
		b.Destroy()
		return nil, err
	}
	return b, nil
}

func (p *boxProvider) CanAttach(name string) bool {
	dir, ok := p.files.FolderPath(name)
	if !ok || kernelPID(dir) == 0 {
		return false
	}
	folder := p.files.TakeFolder(name)
	if folder != nil {
		folder.Release()
	}
	return folder != nil
}

func (p *boxProvider) Discard(_ context.Context, name string) error {
	if folder := p.files.TakeFolder(name); folder != nil {
		destroy(folder)
	} else if dir, ok := p.files.FolderPath(name); ok {
		// Its holder sees the stream end and lets go, and a sweep does the rest.
		kill(kernelPID(dir), filepath.Base(dir))
	}
	return nil
}

// hidePaths takes the cache folder's path out of an error, which may reach a caller or a model.
func (p *boxProvider) hidePaths(err *error) {
	if *err != nil {
		text := strings.ReplaceAll((*err).Error(), p.files.Dir(), "$PLIMSOLL_CACHE_DIR/gvisor")
		*err = rewordedError{text: text, cause: *err}
	}
}

type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }
