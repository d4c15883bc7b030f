package backup

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// entry is an object in a listing. Its name is relative to the folder that was listed.
type entry struct {
	name     string
	size     int64
	etag     string
	modified time.Time
}

// listing holds one page at a time. It ends after its first error.
type listing = iter.Seq2[entry, error]

func (p Place) list(ctx context.Context, folder string) listing {
	return func(yield func(entry, error) bool) {
		// XML cannot carry every name, so they are asked for encoded.
		pages := s3.NewListObjectsV2Paginator(p.Client, &s3.ListObjectsV2Input{Bucket: &p.Bucket, Prefix: p.key(folder), EncodingType: s3types.EncodingTypeUrl})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(entry{}, fmt.Errorf("cannot list %s%s: %w", p, folder, brief(err)))
				return
			}
			for _, item := range page.Contents {
				name := strings.TrimPrefix(decodeName(item.Key, page.EncodingType), *p.key(folder))
				if !yield(entry{name, aws.ToInt64(item.Size), bareETag(item.ETag), aws.ToTime(item.LastModified)}, nil) {
					return
				}
			}
		}
	}
}

func decodeName(listed *string, encoding s3types.EncodingType) string {
	if name, err := url.QueryUnescape(aws.ToString(listed)); encoding == s3types.EncodingTypeUrl && err == nil {
		return name
	}
	return aws.ToString(listed)
}

// pair is one name in the bucket and in the backup. Either may be nil.
type pair struct{ original, copy *entry }

// join walks two listings side by side, so that neither is held in memory.
func join(originals, copies listing) iter.Seq2[pair, error] {
	return func(yield func(pair, error) bool) {
		left, right := newCursor(originals), newCursor(copies)
		defer left.stop()
		defer right.stop()
		for {
			var next pair
			switch {
			case left.err != nil:
				yield(next, left.err)
				return
			case right.err != nil:
				yield(next, right.err)
				return
			case left.at == nil && right.at == nil:
				return
			case right.at == nil || left.at != nil && left.at.name < right.at.name:
				next.original = left.take()
			case left.at == nil || right.at.name < left.at.name:
				next.copy = right.take()
			default:
				next = pair{left.take(), right.take()}
			}
			if !yield(next, nil) {
				return
			}
		}
	}
}

type cursor struct {
	// at is nil at the end.
	at   *entry
	err  error
	pull func() (entry, error, bool)
	stop func()
}

func newCursor(entries listing) *cursor {
	c := &cursor{}
	c.pull, c.stop = iter.Pull2(entries)
	c.take()
	return c
}

// take returns the present entry and moves on.
func (c *cursor) take() *entry {
	taken := c.at
	next, err, more := c.pull()
	c.at, c.err = nil, err
	switch {
	case !more || err != nil:
	case taken != nil && next.name <= taken.name:
		c.err = fmt.Errorf("%q is listed after %q; a backup needs a service that lists in the order of names", next.name, taken.name)
	default:
		c.at = &next
	}
	return taken
}
