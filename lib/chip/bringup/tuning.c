/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rules are those of hfi1/platform.c:tune_serdes; the places are SFF-8636's. */
#include "tuning.h"

#include "cable.h"
#include "dc8051.h"
#include "hfi1u/regs/asic.h"
#include "state.h"

#define TX_DISABLE 86
#define TX_DISABLE_ALL 0xf
#define POWER_CONTROL 93
#define POWER_OVERRIDE BIT(0)
#define POWER_LOW BIT(1)
#define POWER_HIGH_CLASSES BIT(2)
#define CDR_CONTROL 98
#define CDR_CONTROL_RX BITS(3, 0)
#define CDR_CONTROL_TX BITS(7, 4)
#define FEATURES 129
#define FEATURES_HIGH_POWER_CLASS BITS(1, 0)
#define FEATURES_RX_CDR BIT(2)
#define FEATURES_TX_CDR BIT(3)
#define FEATURES_POWER_CLASS BITS(7, 6)
#define TECHNOLOGY 147
#define TECHNOLOGY_KIND BITS(7, 4)
#define COPPER_LOSS 189
#define EQUALISERS 193
#define EQUALISERS_RX_AMPLITUDE BIT(0)
#define EQUALISERS_RX_EMPHASIS BIT(1)
#define EQUALISERS_TX_FIXED BIT(2)
#define EQUALISERS_TX_ADAPTIVE BIT(3)
#define CDR_BYPASS 194
#define CDR_BYPASS_RX BIT(6)
#define CDR_BYPASS_TX BIT(7)
#define BIT_RATE 222 /* in units of 250 Mb/s */
#define EQUALISER_LIMITS CABLE_PAGE_3(224)
#define EQUALISER_LIMITS_RX BITS(3, 0)
#define EQUALISER_LIMITS_TX BITS(7, 4)
#define AMPLITUDES CABLE_PAGE_3(225)
#define AMPLITUDES_SUPPORTED BITS(3, 0)
#define TX_EQUALISATION CABLE_PAGE_3(234)
#define RX_EMPHASIS CABLE_PAGE_3(236)
#define RX_AMPLITUDE CABLE_PAGE_3(238)
#define ADAPTIVE_CONTROL CABLE_PAGE_3(241)
#define ADAPTIVE_CONTROL_TX BITS(3, 0)

/* Sets of kinds: optics and limiting equalisers; plain copper. */
#define ACTIVE_KINDS (BITS(9, 0) | BIT(0xc) | BIT(0xe))
#define PASSIVE_KINDS BITS(0xb, 0xa)

#define RATE_OF_25G 100
#define HIGHEST_LOW_POWER_CLASS 3
#define HIGHEST_BELIEVABLE_LOSS 36
#define POWER_UP_TIME (300 * MILLISECOND)

/* The 8051's side. */
#define CHANNEL_LOSS_TX BITS(23, 16)
#define CHANNEL_LOSS_RX BITS(31, 24)
#define TX_EQ_LOW_POWER_CABLE 0x0e000000
#define DEVICE_HAS_EQUALISER BIT(2)
#define DEVICE_HAS_CDR BIT(5)

enum tuning_method {
	PASSIVE_TUNING,
	ACTIVE_TUNING,
	UNKNOWN_TUNING,
};

static bool cable_is(const struct port *port, uint32_t kinds)
{
	return port->cable_is_known &&
	       kinds & BIT(field_get(TECHNOLOGY_KIND, port->cable[TECHNOLOGY]));
}

static uint32_t power_class(const uint8_t *cable)
{
	uint32_t high = field_get(FEATURES_HIGH_POWER_CLASS, cable[FEATURES]);

	return high ? high + 4 : field_get(FEATURES_POWER_CLASS, cable[FEATURES]) + 1;
}

static int qualify(struct chip *chip, struct failure *failure)
{
	const uint8_t *cable = chip->port.cable;

	if (power_class(cable) > chip->platform.highest_power_class)
		return fail(failure, EMEDIUMTYPE,
			    "the cable is of power class %u; use one of class %u or less",
			    power_class(cable), chip->platform.highest_power_class);
	if (cable[BIT_RATE] < RATE_OF_25G)
		return fail(failure, EMEDIUMTYPE,
			    "the cable is slower than 25 Gb/s a lane; use an Omni-Path cable");
	return 0;
}

int tuning_power_cable(struct chip *chip, uint64_t *delay, struct failure *failure)
{
	const uint8_t *cable = chip->port.cable;
	uint8_t control = (cable[POWER_CONTROL] | POWER_OVERRIDE) & ~POWER_LOW;
	int error;

	if (!cable_is(&chip->port, ACTIVE_KINDS))
		return 0;
	error = cable_write(chip, TX_DISABLE, TX_DISABLE_ALL, failure) ?: qualify(chip, failure);
	if (error || power_class(cable) == 1)
		return error;
	*delay = POWER_UP_TIME;
	error = cable_write(chip, POWER_CONTROL, control, failure);
	if (error || power_class(cable) <= 4)
		return error;
	return cable_write(chip, POWER_CONTROL, control | POWER_HIGH_CLASSES, failure);
}

static const struct transmit_preset *transmit_preset(const struct chip *chip)
{
	return &chip->platform
			.transmit[field_get(EQUALISERS_TX_FIXED, chip->port.cable[EQUALISERS])];
}

/* Clock recovery is always on in a module that draws little power. */
static uint8_t switch_cdr(const uint8_t *cable, uint8_t control, uint8_t lanes,
			  struct cable_preset preset)
{
	if (power_class(cable) <= HIGHEST_LOW_POWER_CLASS || (preset.apply && preset.value))
		return control | lanes;
	return preset.apply ? control & ~lanes : control;
}

static int set_clock_recovery(struct chip *chip, struct failure *failure)
{
	const uint8_t *cable = chip->port.cable;
	uint8_t control = cable[CDR_CONTROL];

	if (cable[FEATURES] & FEATURES_RX_CDR && cable[CDR_BYPASS] & CDR_BYPASS_RX)
		control = switch_cdr(cable, control, CDR_CONTROL_RX,
				     chip->platform.receive.clock_recovery);
	if (cable[FEATURES] & FEATURES_TX_CDR && cable[CDR_BYPASS] & CDR_BYPASS_TX)
		control = switch_cdr(cable, control, CDR_CONTROL_TX,
				     transmit_preset(chip)->clock_recovery);
	return cable_write(chip, CDR_CONTROL, control, failure);
}

/* The preset if the module supports it, or else its highest. */
static uint8_t supported_amplitude(uint8_t supported, uint8_t preset)
{
	return preset < 4 && supported & BIT(preset) ? preset : 31 - __builtin_clz(supported | 1);
}

static int set_equalisers(struct chip *chip, struct failure *failure)
{
	const uint8_t *cable = chip->port.cable;
	const struct receive_preset *receive = &chip->platform.receive;
	struct cable_preset transmit = transmit_preset(chip)->equalisation;
	uint8_t amplitudes = field_get(AMPLITUDES_SUPPORTED, cable[AMPLITUDES]);
	/* Each takes two bytes, with four bits for a lane. */
	const struct {
		bool apply;
		uint32_t place;
		uint8_t value;
	} settings[] = {
		{ transmit.apply && cable[EQUALISERS] & EQUALISERS_TX_FIXED, TX_EQUALISATION,
		  MIN(transmit.value, field_get(EQUALISER_LIMITS_TX, cable[EQUALISER_LIMITS])) },
		{ receive->emphasis.apply && cable[EQUALISERS] & EQUALISERS_RX_EMPHASIS,
		  RX_EMPHASIS,
		  MIN(receive->emphasis.value,
		      field_get(EQUALISER_LIMITS_RX, cable[EQUALISER_LIMITS])) },
		{ receive->amplitude.apply && cable[EQUALISERS] & EQUALISERS_RX_AMPLITUDE &&
			  amplitudes,
		  RX_AMPLITUDE, supported_amplitude(amplitudes, receive->amplitude.value) },
	};
	int error = 0;

	if (cable[CABLE_STATUS] & CABLE_STATUS_FLAT_MEMORY)
		return 0;
	if (cable[EQUALISERS] & EQUALISERS_TX_ADAPTIVE)
		error = cable_write(chip, ADAPTIVE_CONTROL,
				    cable[ADAPTIVE_CONTROL] & ~ADAPTIVE_CONTROL_TX, failure);
	for (size_t i = 0; i < ARRAY_SIZE(settings) && !error; i++) {
		uint8_t two_lanes = settings[i].value << 4 | settings[i].value;

		if (settings[i].apply)
			error = cable_write(chip, settings[i].place, two_lanes, failure)
					?: cable_write(chip, settings[i].place + 1, two_lanes,
						       failure);
	}
	return error;
}

static int write_all_lanes(struct chip *chip, uint8_t field, uint32_t value,
			   struct failure *failure)
{
	int error = 0;

	for (uint8_t lane = 0; lane < NUM_FABRIC_SERDES && !error; lane++)
		error = dc8051_write(chip, field, lane, value, failure);
	return error;
}

/* platform.c:apply_tunings */
static int describe_channel(struct chip *chip, enum tuning_method method, uint32_t loss,
			    struct failure *failure)
{
	const uint8_t *cable = chip->port.cable;
	uint32_t device =
		(cable[FEATURES] & (FEATURES_RX_CDR | FEATURES_TX_CDR) ? DEVICE_HAS_CDR : 0) |
		(cable[EQUALISERS] & (EQUALISERS_RX_EMPHASIS | EQUALISERS_TX_FIXED)
			 ? DEVICE_HAS_EQUALISER
			 : 0);
	int error = dc8051_update(chip, LINK_TUNING_PARAMETERS, TUNING_METHOD,
				  field_put(TUNING_METHOD, method), failure)
			    ?: write_all_lanes(chip, CHANNEL_LOSS_SETTINGS,
					       field_put(CHANNEL_LOSS_TX, loss) |
						       field_put(CHANNEL_LOSS_RX, loss),
					       failure);

	if (error || !chip->port.cable_is_known)
		return error;
	return dc8051_update(chip, DC_HOST_COMM_SETTINGS, EXTERNAL_DEVICE_CONFIG, device, failure);
}

/* An active cable restores the signal, so the channel ends at our own connector. */
static int tune_active(struct chip *chip, struct failure *failure)
{
	const struct transmit_preset *preset = transmit_preset(chip);
	bool low_power = power_class(chip->port.cable) <= HIGHEST_LOW_POWER_CLASS;
	uint32_t equaliser = field_put(TX_EQ_PRECURSOR, preset->precursor) |
			     field_put(TX_EQ_ATTENUATION, preset->attenuation) |
			     field_put(TX_EQ_POSTCURSOR, preset->postcursor) |
			     (low_power ? TX_EQ_LOW_POWER_CABLE : 0);

	chip->link.cable_is_tuned = true;
	return set_clock_recovery(chip, failure)
		       ?: set_equalisers(chip, failure)
		       ?: cable_write(chip, TX_DISABLE, 0, failure)
		       ?: describe_channel(chip, ACTIVE_TUNING, chip->platform.local_loss, failure)
		       ?: write_all_lanes(chip, TX_EQ_SETTINGS, equaliser, failure);
}

int tuning_apply(struct chip *chip, struct failure *failure)
{
	const struct port *port = &chip->port;
	uint32_t board_loss = chip->platform.local_loss + chip->platform.remote_loss;
	uint32_t cable_loss = port->cable[COPPER_LOSS];

	switch (port->identity.type) {
	case PORT_TYPE_FIXED:
	case PORT_TYPE_VARIABLE:
		return describe_channel(chip, PASSIVE_TUNING, board_loss, failure);
	case PORT_TYPE_QSFP:
		if (cable_is(port, ACTIVE_KINDS))
			return tune_active(chip, failure);
		if (!cable_loss || cable_loss > HIGHEST_BELIEVABLE_LOSS)
			cable_loss = chip->platform.default_cable_loss;
		return describe_channel(chip, PASSIVE_TUNING,
					cable_is(port, PASSIVE_KINDS) ? board_loss + cable_loss : 0,
					failure);
	default:
		return describe_channel(chip, UNKNOWN_TUNING, 0, failure);
	}
}

void tuning_darken_cable(struct chip *chip)
{
	struct failure failure;

	if (chip->link.cable_is_tuned && cable_write(chip, TX_DISABLE, TX_DISABLE_ALL, &failure))
		chip_report(chip, "%s", failure.text);
}
