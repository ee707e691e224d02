//! Rate control: the search for the step, and for where classic blocks end.
//!
//! Classic blocks are coded at a step a little finer than a budget allows, so that truncation makes
//! the size exact but drops few passes. HT blocks cannot be cut, so the step is all there is.

use wavelane_codestream::{Error, Result};

use super::{
    Attempt, Run,
    output::Output,
    steps::{COARSEST, FINEST, deepest_peak},
    survey::Survey,
    truncate::Truncation,
};

/// The share of a byte budget that a file should use at the least.
const CLASSIC_FILL: f64 = 0.99;
const HT_FILL: f64 = 0.97;

/// The least share that classic blocks should come to. Truncating more than the excess that doubt
/// adds to this would cost up to 0.2 dB.
const CLASSIC_AIM: f64 = 0.997;

/// The usual size of blocks, over the survey's entropy.
const CLASSIC_RATIO: f64 = 0.93;
const HT_RATIO: f64 = 1.0;

/// How far above its target a PSNR may be, in dB, without another try.
const PSNR_SLACK: f64 = 0.05;

/// Blocks that were coded at one step, against a budget.
struct Fit {
    output: Output,
    /// The size of the file.
    size: u64,
    /// Its share of the budget or of all the caps, whichever is more; and about what that would be
    /// if the budget had cut nothing.
    fill: f64,
    uncut_fill: f64,
    /// Whether all passes together are over the budget.
    is_too_fine: bool,
}

/// What is known of a value that is being searched for.
struct Bracket {
    low: Option<f64>,
    high: Option<f64>,
    tries: u32,
}

impl Bracket {
    const OPEN: Self = Self {
        low: None,
        high: None,
        tries: 0,
    };

    /// Notes that `value` was too low or too high, and gives the next to try: `guess` while guesses
    /// do well, and else a safer one. Gives none once more tries would gain little.
    fn next(&mut self, value: f64, was_low: bool, guess: f64) -> Option<f64> {
        *(if was_low {
            &mut self.low
        } else {
            &mut self.high
        }) = Some(value);
        self.tries += 1;
        let Some((low, high)) = self.low.zip(self.high) else {
            let stride = 1.0 + 0.002 * 3_f64.powi(self.tries as i32 - 1);
            let next = if was_low {
                guess.max(value * stride)
            } else {
                guess.min(value / stride)
            };
            return (self.tries < 12).then_some(next);
        };
        let is_trusted = low < guess && guess < high && (self.tries < 4 || self.tries % 2 == 1);
        let next = if is_trusted {
            guess
        } else {
            (low * high).sqrt()
        };
        (self.tries < 20 && high > 1.0005 * low).then_some(next)
    }
}

impl Run<'_> {
    /// The number of samples.
    fn samples(&self) -> u64 {
        let header = &self.job.writer.header;
        let areas =
            (header.components.iter()).map(|it| header.image.subsample(it.dx, it.dy).area());
        areas.fold(0, u64::saturating_add)
    }

    fn survey(&mut self, keeps_sample: bool) -> Result<Survey> {
        let steps = self.set_steps(Some(1.0))?;
        self.spare_memory(size_of::<f32>())?;
        let samples = self.samples();
        let kept = (samples / 24).clamp(1 << 18, 1 << 21);
        let kept = kept.min(self.job.memory_limit / 32).max(1);
        let one_in = keeps_sample.then_some(samples.div_ceil(kept));
        Survey::new(self.sweep(0.2), &steps, one_in)
    }

    fn code_at(&mut self, step: f64) -> Result<Output> {
        let steps = self.set_steps(Some(step))?;
        self.code::<f32>(&steps)
    }

    /// Profiles such as those of digital cinema demand the 9/7 wavelet.
    fn may_be_lossless(&self) -> bool {
        self.job.writer.header.profile == 0
    }

    pub(super) fn fit_bytes(&mut self, budget: u64) -> Result<Output> {
        // The header is shortest when the components share their steps.
        self.set_steps(Some(COARSEST))?;
        let nothing = Output::empty();
        let (empty, cap) = (self.stream(&nothing)?, self.job.component_bytes);
        let share = empty.component_bytes().iter().copied().max().unwrap_or(0);
        for (what, given, least) in [("file", budget, empty.len()), ("component", cap, share)] {
            if given < least {
                return Err(Error::Request(format!(
                    "{given} bytes are too few for a {what}: its headers and metadata take {least}"
                )));
            }
        }
        let (mut fit, step) = self.search_bytes(budget)?;
        // With caps, a budget is only a ceiling.
        if self.is_close(&fit, budget) || cap < u64::MAX {
            return Ok(fit.output);
        }
        let mut why = "no cut or step comes closer";
        if step <= FINEST && !fit.is_too_fine {
            why = "more would not improve it";
            if self.may_be_lossless() {
                drop(fit);
                fit = match self.lossless().and_then(|it| self.uncut(it, budget)) {
                    Ok(exact) if !exact.is_too_fine => {
                        why = "it is lossless";
                        exact
                    }
                    Ok(_) | Err(Error::Unsupported(_)) => self.fit_at(FINEST, budget)?,
                    Err(error) => return Err(error),
                };
            }
        }
        let size = fit.size;
        (self.warnings).push(format!(
            "the file takes {size} of the {budget} bytes allowed: {why}"
        ));
        Ok(fit.output)
    }

    fn is_close(&self, fit: &Fit, budget: u64) -> bool {
        let least = if self.is_ht() { HT_FILL } else { CLASSIC_FILL };
        fit.size <= budget && fit.fill >= least
    }

    /// How far a file's size may be from the prediction. Sparse blocks are harder to predict.
    fn doubt(&self, budget: u64) -> f64 {
        if budget >= self.samples() / 8 {
            0.007
        } else {
            0.013
        }
    }

    /// The step at which the blocks should take `aim` bytes, if they usually take `ratio` times
    /// their entropy.
    fn predict(&mut self, survey: &Survey, aim: f64, ratio: f64) -> Result<f64> {
        let mut step = survey.step_for_bytes(aim / ratio);
        for _ in 0..3 {
            let (steps, style) = (self.set_steps(Some(step))?, self.style().block_style);
            let Some(ratio) = survey.calibrate(step, &steps, style, self.crew)? else {
                break;
            };
            let before = std::mem::replace(&mut step, survey.step_for_bytes(aim / ratio));
            // The ratio changes slowly with the step.
            if (step / before - 1.0).abs() < 0.04 {
                break;
            }
        }
        Ok(step)
    }

    /// The fullest file within the budget, and its step.
    fn search_bytes(&mut self, budget: u64) -> Result<(Fit, f64)> {
        let survey = self.survey(true)?;
        let (headers, cap) = (self.empty_size()?, self.job.component_bytes);
        let count = self.job.writer.header.components.len() as u64;
        let limit = budget.min(cap.saturating_mul(count)) as f64;
        let blocks = |fill: f64| (fill * limit - headers as f64).max(0.0);
        let (mut aim, ratio) = match self.is_ht() {
            true => (1.0 - self.doubt(budget), HT_RATIO),
            false => (CLASSIC_AIM + self.doubt(budget), CLASSIC_RATIO),
        };
        let mut step = self.predict(&survey, blocks(aim), ratio)?;
        let (mut bracket, mut best) = (Bracket::OPEN, (0, COARSEST));
        loop {
            let fit = self.fit_at(step, budget)?;
            if self.is_close(&fit, budget) || step <= FINEST && !fit.is_too_fine {
                return Ok((fit, step));
            }
            if (best.0..=budget).contains(&fit.size) {
                best = (fit.size, step);
            }
            // If a picture has too few passes to be cut finely, the step alone must do.
            if fit.is_too_fine {
                aim = aim.min(CLASSIC_AIM);
            }
            let ratio = (blocks(fit.uncut_fill) + 1.0) / (survey.bytes(step) + 1.0);
            let guess = survey.step_for_bytes(blocks(aim) / ratio);
            let next = bracket.next(step, fit.is_too_fine, guess);
            drop(fit);
            match next {
                Some(next) => step = next.clamp(FINEST, COARSEST),
                None => return Ok((self.fit_at(best.1, budget)?, best.1)),
            }
        }
    }

    fn fit_at(&mut self, step: f64, budget: u64) -> Result<Fit> {
        let output = self.code_at(step)?;
        match self.is_ht() {
            true => self.uncut(output, budget),
            false => self.cut_to(output, budget),
        }
    }

    fn uncut(&self, output: Output, budget: u64) -> Result<Fit> {
        let size = self.stream(&output)?.len();
        let fill = size as f64 / budget as f64;
        Ok(Fit {
            output,
            size,
            fill,
            uncut_fill: fill,
            is_too_fine: size > budget,
        })
    }

    /// Cuts classic blocks to the budget and the caps.
    fn cut_to(&self, mut output: Output, budget: u64) -> Result<Fit> {
        let truncation = Truncation::new(&output, self.layers());
        let (cap, count) = (
            self.job.component_bytes,
            self.job.writer.header.components.len(),
        );
        let headers = self.empty_size()? as f64;
        let mut allowed = (budget as f64 - headers, vec![cap as f64; count]);
        let mut best = (0, (0.0, Vec::new()));
        // What a pass adds to the headers is only estimated, so each try corrects the allowances
        // by what the last one missed, and by a margin that grows.
        for tries in 0..40 {
            let is_full = truncation.keep(&mut output.coded, allowed.0, &allowed.1);
            let stream = self.stream(&output)?;
            let (size, shares) = (stream.len(), stream.component_bytes());
            if (best.0..=budget).contains(&size) && shares.iter().all(|&share| share <= cap) {
                best = (size, allowed.clone());
                if !is_full || budget - size <= budget / 2000 {
                    break;
                }
            }
            if tries >= 6 && best.0 > 0 {
                break;
            }
            let margin = |limit: u64| (limit / 8000) as f64 + ((1_u64 << tries) / 8) as f64;
            if is_full || size > budget {
                let spent = allowed.0.min(truncation.bytes());
                allowed.0 = spent + budget as f64 - size as f64 - margin(budget);
            }
            for (allowed, &share) in allowed.1.iter_mut().zip(shares).filter(|it| *it.1 > cap) {
                *allowed = allowed.min(share as f64) - (share - cap) as f64 - margin(cap);
            }
        }
        let (_, (bytes, caps)) = best;
        let is_too_fine = truncation.keep(&mut output.coded, bytes, &caps);
        let stream = self.stream(&output)?;
        let (size, shares) = (stream.len(), stream.component_bytes().iter().sum::<u64>());
        let fill = (size as f64 / budget as f64).max(shares as f64 / (cap as f64 * count as f64));
        Ok(Fit {
            size,
            fill,
            uncut_fill: match is_too_fine {
                true => 1.0 + (truncation.bytes() - bytes) / budget as f64,
                false => fill,
            },
            is_too_fine: is_too_fine || size > budget,
            output,
        })
    }

    pub(super) fn reach_psnr(&mut self, target: f64) -> Result<Attempt> {
        let survey = self.survey(false)?;
        let signal = self.samples() as f64 * deepest_peak(&self.job.writer.header).powi(2);
        let error = |psnr: f64| signal / 10_f64.powf(psnr / 10.0);
        match self.search_psnr(&survey, target, &error)? {
            Some(attempt) => Ok(attempt),
            None if self.may_be_lossless() => {
                let output = self.lossless()?;
                let psnr = self.measure(&output)?;
                Ok((output, Some(psnr)))
            }
            None => Err(Error::Request(format!(
                "the 9/7 wavelet cannot reach {target} dB"
            ))),
        }
    }

    /// `error` gives the sum of squared errors at a PSNR.
    fn search_psnr(
        &mut self,
        survey: &Survey,
        target: f64,
        error: &dyn Fn(f64) -> f64,
    ) -> Result<Option<Attempt>> {
        let aim = error(target + PSNR_SLACK / 2.0);
        let (mut step, mut bracket, mut is_last) =
            (survey.step_for_error(aim), Bracket::OPEN, false);
        loop {
            let mut output = self.code_at(step)?;
            self.spread(&mut output);
            let psnr = self.measure(&output)?;
            let is_final = is_last || psnr <= target + PSNR_SLACK || output.coded.cuts.is_empty();
            if psnr >= target && is_final {
                return Ok(Some((output, Some(psnr))));
            } else if psnr < target && (is_last || step <= FINEST) {
                return Ok(None);
            }
            let guess = survey.step_for_error(survey.error(step) * (aim / error(psnr)).min(2.0));
            let next = bracket.next(step, psnr >= target, guess);
            is_last = next.is_none();
            step = next
                .or(bracket.low)
                .unwrap_or(FINEST)
                .clamp(FINEST, COARSEST);
        }
    }
}
