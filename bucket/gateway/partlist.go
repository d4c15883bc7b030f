package gateway

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"slices"
)

// partList is the body of CompleteMultipartUpload.
type partList []listedPart

type listedPart struct {
	Number int `xml:"PartNumber"`
	ETag   string
	partChecksums
}

// partChecksums has a field for each of storedAlgorithms.
type partChecksums struct {
	CRC32     string `xml:"ChecksumCRC32,omitempty"`
	CRC32C    string `xml:"ChecksumCRC32C,omitempty"`
	CRC64NVME string `xml:"ChecksumCRC64NVME,omitempty"`
	SHA1      string `xml:"ChecksumSHA1,omitempty"`
	SHA256    string `xml:"ChecksumSHA256,omitempty"`
}

type partListDocument struct {
	XMLName xml.Name `xml:"CompleteMultipartUpload"`
	Parts   partList `xml:"Part"`
}

// parsePartList returns false unless the body lists some parts, in ascending order.
func parsePartList(body []byte) (parts partList, understood bool) {
	var document partListDocument
	if err := xml.Unmarshal(body, &document); err != nil {
		return nil, false
	}
	for i := 1; i < len(document.Parts); i++ {
		if document.Parts[i].Number <= document.Parts[i-1].Number {
			return nil, false
		}
	}
	return document.Parts, len(document.Parts) > 0
}

func (l partList) encode() []byte {
	body, _ := xml.Marshal(partListDocument{Parts: l}) // Strings and numbers always encode.
	return body
}

func (l partList) withoutEmpty() partList {
	return slices.DeleteFunc(slices.Clone(l), func(p listedPart) bool { return unquote(p.ETag) == emptyETag })
}

func (l partList) hasChecksums() bool {
	return slices.ContainsFunc(l, func(p listedPart) bool { return p.partChecksums != partChecksums{} })
}

// withChecksumsOf drops the checksums of every other algorithm.
func (l partList) withChecksumsOf(a algorithm) partList {
	parts := slices.Clone(l)
	for i := range parts {
		p := &parts[i]
		for of, sum := range map[algorithm]*string{"CRC32": &p.CRC32, "CRC32C": &p.CRC32C, "CRC64NVME": &p.CRC64NVME, "SHA1": &p.SHA1, "SHA256": &p.SHA256} {
			if of != a {
				*sum = ""
			}
		}
	}
	return parts
}

// etag returns the ETag of the object that these parts make, without quotes, or "" if they can make none.
func (l partList) etag() string {
	if len(l) == 0 {
		return emptyETag
	}
	sum := md5.New()
	for _, part := range l {
		digest, err := hex.DecodeString(unquote(part.ETag))
		if err != nil || len(digest) != md5.Size {
			return ""
		}
		sum.Write(digest)
	}
	return fmt.Sprintf("%x-%d", sum.Sum(nil), len(l))
}
