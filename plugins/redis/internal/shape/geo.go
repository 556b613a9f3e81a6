package shape

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sinkhost/sinkhost/plugins/redis/internal/template"
)

// Redis cannot index the poles.
const maxLongitude, maxLatitude = 180, 85.05112878

// parseGeo returns the member's column.
func (s *Shape) parseGeo() (int, error) {
	member, memberErr := columnOf(s.schema, "member", s.config.Member)
	longitude, longitudeErr := columnOf(s.schema, "longitude", s.config.Longitude)
	latitude, latitudeErr := columnOf(s.schema, "latitude", s.config.Latitude)
	err := cmp.Or(longitudeErr, latitudeErr, memberErr)
	if err == nil {
		s.longitude, s.latitude = longitude, latitude
		s.member, err = template.OfColumn(s.schema, member).AsKey(s.schema)
	}
	return member, err
}

// coordinate returns a column of the current row in a spelling that Redis reads as Go does.
func (s *Shape) coordinate(column int, limit float64) ([]byte, error) {
	text := s.text(column)
	if text == nil {
		return nil, errors.New("a coordinate cannot be NULL")
	}
	degrees, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(degrees) || math.Abs(degrees) > limit {
		return nil, fmt.Errorf("it must be a number from %v to %v", -limit, limit)
	}
	const finest = 1e-30 // far below what Redis keeps, and above what it refuses as an underflow
	if math.Abs(degrees) < finest {
		degrees = 0
	}
	return s.keep(strconv.AppendFloat(s.bytes, degrees, 'g', -1, 64)), nil
}
