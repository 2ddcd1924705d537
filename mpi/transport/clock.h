#include "locality/clock.h"
