/* What this processor can do, found once when the library loads. */
#pragma once

extern int has_crc_instruction, has_avx2; /* the second stands for BMI and BMI2 too */
