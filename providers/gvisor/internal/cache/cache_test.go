//go:build linux

package cache

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	erofs "github.com/erofs/go-erofs"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// archive returns a tar archive in which each regular file has its own name as its content.
func archive(headers ...tar.Header) []byte {
	var out bytes.Buffer
	files := tar.NewWriter(&out)
	for _, header := range headers {
		if header.Typeflag == 0 && !strings.HasSuffix(header.Name, "/") {
			header.Size = int64(len(header.Name))
		}
		must(0, files.WriteHeader(&header))
		must(io.WriteString(files, header.Name[:header.Size]))
	}
	must(0, files.Close())
	return out.Bytes()
}

var supervisor = tar.Header{Name: "opt/plimsoll/plimsoll-guest", Mode: 0o755}

func newImage(arch string, layers ...[]byte) v1.Image {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch}))
	for _, layer := range layers {
		image = must(mutate.AppendLayers(image, static.NewLayer(layer, types.DockerUncompressedLayer)))
	}
	return image
}

func TestEachFormOfAnImageGivesTheSameRootFileSystem(t *testing.T) {
	modified := time.Unix(1_700_000_000, 0)
	image := newImage(runtime.GOARCH,
		archive(supervisor, tar.Header{Name: "secret/", Mode: 0o750, Gid: 1001}, tar.Header{Name: "removed"}, tar.Header{Name: "a.py", ModTime: modified}),
		archive(tar.Header{Name: ".wh.removed"}, tar.Header{Name: "secret/late"}, tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "a.py"}),
	)
	dir := t.TempDir()
	must(0, tarball.WriteToFile(dir+"/docker.tar", name.MustParseReference("test"), image))
	platforms := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: newImage("riscv64")}, mutate.IndexAddendum{Add: image})
	must(layout.Write(dir+"/layout", mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms})))
	must(exec.CommandContext(t.Context(), "tar", "-cf", dir+"/oci.tar", "-C", dir+"/layout", ".").Output())

	ids := map[string]bool{}
	for _, form := range []string{"docker.tar", "layout", "oci.tar"} {
		c := must(Open(t.TempDir()))
		id := must(c.FindRootFS(filepath.Join(dir, form)))
		ids[id] = true
		if pinned, err := c.FindRootFS("sha256:" + id); pinned != id || err != nil || len(c.Folders()) > 0 {
			t.Errorf("%s: got %s, %v and the folders %q", form, pinned, err, c.Folders())
		}
		file := must(os.Open(c.RootFSPath(id)))
		defer file.Close()
		files := must(erofs.Open(file))
		_, removed := fs.Stat(files, "removed")
		secret := must(fs.Stat(files, "secret"))
		if removed == nil || secret.Mode().Perm() != 0o750 || secret.Sys().(*erofs.Stat).GID != 1001 {
			t.Errorf("%s: got %v for a removed file, and the folder %+v", form, removed, secret.Sys())
		}
		if string(must(fs.ReadFile(files, "hard"))) != "a.py" || !must(fs.Stat(files, "a.py")).ModTime().Equal(modified) || !must(fs.Stat(files, "work")).IsDir() {
			t.Error(form, "lost a hard link, a time or a mount point")
		}
	}
	if len(ids) != 1 {
		t.Error("got", ids)
	}
}

func TestAnImageThatCannotServeIsNamed(t *testing.T) {
	c := must(Open(t.TempDir()))
	for want, image := range map[string]v1.Image{
		"has no /opt/plimsoll/plimsoll-guest": newImage(runtime.GOARCH, archive(tar.Header{Name: "bin/sh"})),
		"has 0 images for linux/":             newImage("riscv64", archive(supervisor)),
	} {
		path := filepath.Join(t.TempDir(), "image.tar")
		must(0, tarball.WriteToFile(path, name.MustParseReference("test"), image))
		if _, err := c.FindRootFS(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	id := must(c.ImportFiles(bytes.NewReader(archive(supervisor))))
	must(0, os.WriteFile(c.RootFSPath(id), []byte("changed"), 0o600))
	if _, err := c.FindRootFS("sha256:" + id); err == nil || !strings.Contains(err.Error(), "does not match") {
		t.Error("a changed image gave", err)
	}
}

func TestOnlyWhatNobodyNeedsIsPruned(t *testing.T) {
	c := must(Open(t.TempDir()))
	longAgo := time.Now().Add(-unusedFor - time.Hour)
	paths := map[string]string{}
	for _, kind := range []string{"default", "needed", "unused"} {
		id := must(c.ImportFiles(bytes.NewReader(archive(supervisor, tar.Header{Name: kind}))))
		paths[kind] = c.RootFSPath(id)
		must(0, c.Link("to-"+kind, paths[kind]))
		must(0, os.Chtimes(paths[kind], longAgo, longAgo))
	}
	must(0, c.Link(DefaultRootFS, paths["default"]))
	c.Touch("none", must(c.Resolve("to-needed")), "none")
	c.Prune()
	for kind, path := range paths {
		_, missing := os.Stat(path)
		_, noLink := os.Lstat(filepath.Join(c.dir, linksDir, "to-"+kind))
		if (missing != nil) != (kind == "unused") || (noLink != nil) != (kind == "unused") {
			t.Errorf("%s: got %v and %v", kind, missing, noLink)
		}
	}
}

func TestAFolderHasOneHolder(t *testing.T) {
	c := must(Open(t.TempDir()))
	folder := must(c.NewFolder())
	name := filepath.Base(folder.Dir())
	if c.TakeFolder(name) != nil || c.TakeFolder("../rootfs") != nil {
		t.Fatal("a folder that is held, or is no folder of work, was taken")
	}
	folder.Release()
	c.TakeFolder(name).Remove()
	if len(c.Folders()) > 0 {
		t.Error("left", c.Folders())
	}
}
