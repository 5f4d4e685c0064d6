// Package npm gives the wasm provider its npm packages.
//
// npm installs them, and esbuild resolves their imports and turns each file into a CommonJS module. The result is an
// [Archive], from which a cell loads only the files that it uses. So no code of a package ever runs outside a
// sandbox, and a sandbox needs no rules for finding one.
package npm

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

const (
	// format changes when an archive of an earlier release can no longer be read.
	format = 1
	// packing changes when the same packages would give another archive, so that no cache keeps an old one.
	packing   = 1
	linksFile = "links.json"
)

// An Archive is a set of packages. On disk it is its header as a line of JSON, and then a zip file. That has the links,
// and each module under its ID, such as "lodash@4.18.1/sum.js". An ID means the same in every archive, so a stored
// session can go on loading a package's files after the archive has been made again.
type Archive struct {
	Header
	// contents checks and opens the zip file at first use, so that a program whose cells use no package pays nothing.
	contents func() (*contents, error)
}

// A Header says what an archive holds.
type Header struct {
	Format int `json:"format"`
	// SHA256 is the digest of the zip file.
	SHA256 string `json:"sha256"`
	// Versions has the version of each package that was asked for, by its name.
	Versions map[string]string `json:"versions"`
}

// links gives the module that a specifier names: first by the ID of the module that has it, or "" for a cell, and then
// by the specifier.
type links map[string]map[string]string

type contents struct {
	links   links
	modules map[string]*zip.File
}

var errDamaged = errors.New("the archive of npm packages is damaged")

// Open reads an archive's header.
func Open(data []byte) (*Archive, error) {
	line, zipped, _ := bytes.Cut(data, []byte("\n"))
	a := &Archive{}
	if json.Unmarshal(line, &a.Header) != nil {
		return nil, errDamaged
	}
	if a.Format != format {
		return nil, fmt.Errorf("the archive of npm packages has format %d, and this release reads format %d", a.Format, format)
	}
	a.contents = sync.OnceValues(func() (*contents, error) { return unzip(zipped, a.SHA256) })
	return a, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func unzip(zipped []byte, wantedDigest string) (*contents, error) {
	if digest(zipped) != wantedDigest {
		return nil, errDamaged
	}
	reader, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return nil, errDamaged
	}
	c := &contents{modules: map[string]*zip.File{}}
	for _, file := range reader.File {
		c.modules[file.Name] = file
	}
	text, err := read(c.modules[linksFile])
	if err != nil || json.Unmarshal(text, &c.links) != nil {
		return nil, errDamaged
	}
	return c, nil
}

func read(file *zip.File) ([]byte, error) {
	if file == nil {
		return nil, fs.ErrNotExist
	}
	reader, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// encode returns the bytes of an archive. The same packages always give the same bytes.
func encode(versions map[string]string, all links, sources map[string][]byte) (_ []byte, err error) {
	files := maps.Clone(sources)
	files[linksFile], err = json.Marshal(all)
	if err != nil {
		return nil, err
	}
	var zipped bytes.Buffer
	writer := zip.NewWriter(&zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := writer.Create(name)
		if err == nil {
			_, err = file.Write(files[name])
		}
		if err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	header, err := json.Marshal(Header{Format: format, SHA256: digest(zipped.Bytes()), Versions: versions})
	return slices.Concat(header, []byte("\n"), zipped.Bytes()), err
}

// A Set is several archives. Where two have a package of one name, the first counts.
type Set []*Archive

// Versions returns the version of each package that a cell can name.
func (s Set) Versions() map[string]string {
	versions := map[string]string{}
	for _, archive := range slices.Backward(s) {
		maps.Copy(versions, archive.Versions)
	}
	return versions
}

// Resolve returns the ID of the module that a specifier names, or "" if there is none. from is the ID of the module
// that has the specifier, or "" for a cell.
func (s Set) Resolve(from, specifier string) (string, error) {
	for _, archive := range s {
		c, err := archive.contents()
		if err != nil {
			return "", err
		}
		if id := cmp.Or(c.links[from][specifier], c.links[from][specifier+".js"]); id != "" {
			return id, nil
		}
	}
	return "", nil
}

// Source returns the CommonJS source of a module.
func (s Set) Source(id string) ([]byte, error) {
	for _, archive := range s {
		c, err := archive.contents()
		if err != nil {
			return nil, err
		}
		if file := c.modules[id]; file != nil {
			return read(file)
		}
	}
	return nil, fmt.Errorf("the module %s is no longer installed", id)
}
