//go:build linux

package gvisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// This file makes the template of new boxes, and finds those of stored sessions.

// programs are the IDs, in the cache, of a runsc and a root file system. A checkpoint runs only on its own.
type programs struct {
	runsc, rootFS string
}

func (p programs) digest() string { return "sha256:" + p.rootFS }

// A templateName says all that its boxes need. Its nonce is there because two templates that were made in the same
// way still have different pages.
type templateName struct {
	programs
	settings, nonce string
}

var templatePattern = regexp.MustCompile(`^([0-9a-f]+)-([0-9a-f]+)-([0-9a-f]+)-([0-9a-z]+)$`)

func (n templateName) String() string {
	return strings.Join([]string{n.runsc, n.rootFS, n.settings, n.nonce}, "-")
}

func splitTemplateName(text string) (_ templateName, ok bool) {
	found := templatePattern.FindStringSubmatch(text)
	if found == nil {
		return templateName{}, false
	}
	return templateName{programs: programs{runsc: found[1], rootFS: found[2]}, settings: found[3], nonce: found[4]}, true
}

// parseTemplateName fails unless this provider can run the template's boxes.
func (p *boxProvider) parseTemplateName(text string) (templateName, error) {
	name, ok := splitTemplateName(text)
	switch {
	case !ok:
		return name, fmt.Errorf("%w: it names no template", checkpoint.ErrDamaged)
	case name.settings != p.settings:
		return name, fmt.Errorf("%w: a box's limits have changed", box.ErrIncompatible)
	}
	for _, path := range []string{p.files.RunscPath(name.runsc), p.files.RootFSPath(name.rootFS)} {
		_, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return name, fmt.Errorf("%w: it needs %s", box.ErrIncompatible, path)
		}
		if err != nil {
			return name, err
		}
	}
	return name, nil
}

// settingsDigest covers the settings that a box keeps for life. It is stored with sessions, so its input must not change.
func settingsDigest(c *box.Config, rootless bool) string {
	l := c.Limits
	text := fmt.Sprintln(l.SourceBytes, l.Files, l.FileBytes, l.OutputBytes, l.MemoryBytes, l.DiskBytes, c.CPUs, c.Processes, rootless)
	return record.Hash([]byte(text))[:16]
}

// cpuDigest covers the processor's features, which libraries choose their code by when they are imported.
func cpuDigest() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	return record.Hash(regexp.MustCompile(`(?m)^(flags|Features)\s*:.*$`).Find(info))[:16]
}

// currentTemplate returns the template of new boxes, which it makes if the cache has none.
func (p *boxProvider) currentTemplate(ctx context.Context) (*checkpoint.Template, error) {
	p.making.Lock()
	defer p.making.Unlock()
	if p.current != nil && !p.current.Damaged() {
		return p.current, nil
	}
	// A supervisor's version is checked only when it boots, so a newer protocol must lead to a new template.
	link := fmt.Sprintf("template-%s-%s-%s-%s-%d", p.programs.runsc, p.programs.rootFS, p.settings, cpuDigest(), protocol.Version)
	noStore := func() ([]byte, error) { return nil, fs.ErrNotExist }
	made, err := p.files.Resolve(link)
	if err == nil {
		p.current, err = p.Template(made, noStore)
	}
	if err == nil {
		return p.current, nil
	}
	name := templateName{programs: p.programs, settings: p.settings, nonce: strings.ToLower(check.NewID())}
	if err := p.makeTemplate(ctx, name); err != nil {
		return nil, fmt.Errorf("making the template: %w", err)
	}
	p.current, err = p.Template(name.String(), noStore)
	if err != nil {
		return nil, err
	}
	return p.current, p.files.Link(link, p.current.Dir)
}

func (p *boxProvider) makeTemplate(ctx context.Context, name templateName) error {
	b, err := p.launch(ctx, name, nil)
	if err != nil {
		return err
	}
	image, err := box.MakeTemplate(ctx, b, p.config)
	if err != nil {
		return err
	}
	defer image.Remove()
	if err := checkpoint.Seal(image.Dir()); err != nil {
		return err
	}
	return cache.Publish(image.Dir(), p.files.TemplatePath(name.String()))
}

func (p *boxProvider) CanRestore(template string) bool {
	_, err := p.parseTemplateName(template)
	return err == nil
}

func (p *boxProvider) Template(text string, fetch func() ([]byte, error)) (_ *checkpoint.Template, err error) {
	defer p.hidePaths(&err)
	name, err := p.parseTemplateName(text)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	template := p.templates[name]
	if template != nil && !template.Damaged() {
		return template, nil
	}
	dir := p.files.TemplatePath(text)
	p.touch(name)
	// Another provider may have replaced a damaged one meanwhile.
	template, err = checkpoint.OpenTemplate(dir)
	if err == nil && p.templates[name] != nil {
		err = template.Verify()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, checkpoint.ErrDamaged) {
		template, err = p.fetchTemplate(dir, fetch)
	}
	if err == nil {
		p.templates[name] = template
	}
	return template, err
}

// fetchTemplate replaces the folder with the template from a store.
func (p *boxProvider) fetchTemplate(dir string, fetch func() ([]byte, error)) (*checkpoint.Template, error) {
	archive, err := fetch()
	if err != nil {
		return nil, err
	}
	folder, err := p.files.NewFolder()
	if err != nil {
		return nil, err
	}
	defer folder.Remove()
	if err := errors.Join(os.RemoveAll(dir), checkpoint.Unarchive(archive, folder.Dir())); err != nil {
		return nil, err
	}
	if err := cache.Publish(folder.Dir(), dir); err != nil {
		return nil, err
	}
	return checkpoint.OpenTemplate(dir)
}

// KeepTemplates also deletes what no provider has needed for long.
func (p *boxProvider) KeepTemplates(names []string) {
	for _, text := range names {
		if name, ok := splitTemplateName(text); ok {
			p.touch(name)
		}
	}
	p.touchCurrent()
	p.files.Prune()
}

// touchCurrent keeps what new boxes need.
func (p *boxProvider) touchCurrent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range p.templates {
		if name.programs == p.programs {
			p.touch(name)
		}
	}
}

func (p *boxProvider) touch(name templateName) { p.files.Touch(name.runsc, name.rootFS, name.String()) }
