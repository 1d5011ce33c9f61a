#pragma once

#include "rtl-bridge/pins/failure.h"  // IWYU pragma: export
