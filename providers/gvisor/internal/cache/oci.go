//go:build linux

package cache

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// openImage opens a Docker archive, an OCI layout, or an archive of a layout. It unpacks the last into scratch.
func openImage(path, scratch string) (v1.Image, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w (an image is never pulled: save it to a file, as with docker save)", err)
	}
	var images []v1.Image
	if info.IsDir() {
		images, err = layoutImages(path)
	} else {
		images, err = archiveImages(path, scratch)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is neither an OCI layout nor an uncompressed archive of one image: %w", path, err)
	}
	var fitting []v1.Image
	for _, image := range images {
		config, err := image.ConfigFile()
		if err == nil && config.OS == "linux" && config.Architecture == runtime.GOARCH {
			fitting = append(fitting, image)
		}
	}
	if len(fitting) != 1 {
		return nil, fmt.Errorf("%s has %d images for linux/%s, and must have one", path, len(fitting), runtime.GOARCH)
	}
	return fitting[0], nil
}

func archiveImages(path, scratch string) ([]v1.Image, error) {
	image, dockerErr := tarball.ImageFromPath(path, nil)
	if dockerErr == nil {
		return []v1.Image{image}, nil
	}
	if err := unpackArchive(path, scratch); err != nil {
		return nil, err
	}
	images, err := layoutImages(scratch)
	if errors.Is(err, os.ErrNotExist) {
		return nil, dockerErr
	}
	return images, err
}

func layoutImages(dir string) ([]v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	return imagesIn(index)
}

// imagesIn also looks in the indexes that an index lists, since a build for several platforms makes one.
func imagesIn(index v1.ImageIndex) ([]v1.Image, error) {
	all := func(v1.Descriptor) bool { return true }
	images, err := partial.FindImages(index, all)
	if err != nil {
		return nil, err
	}
	inner, err := partial.FindIndexes(index, all)
	for i := 0; i < len(inner) && err == nil; i++ {
		var more []v1.Image
		more, err = imagesIn(inner[i])
		images = append(images, more...)
	}
	return images, err
}

// unpackArchive writes an archive's regular files beneath dir.
func unpackArchive(path, dir string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return eachEntry(file, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			return nil
		}
		to := filepath.Join(dir, header.Name)
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		out, err := os.Create(to)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, content)
		return errors.Join(err, out.Close())
	})
}

func eachEntry(archive io.Reader, visit func(header *tar.Header, content io.Reader) error) error {
	entries := tar.NewReader(archive)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, entries)
		}
		if err != nil {
			return err
		}
	}
}
