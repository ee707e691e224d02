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
        // The header is longest when no two components share their steps.
        self.set_steps(Some(FINEST))?;
        let (least, cap) = (self.empty_size()?, self.job.component_bytes);
        let empty = Output::empty();
        let share = self.stream(&empty)?.component_bytes().iter().copied().max();
        for (what, given, least) in [
            ("file", budget, least),
            ("component", cap, share.unwrap_or(0)),
        ] {
            if given < least {
                return Err(Error::Request(format!(
                    "{given} bytes are too few for a {what}: its headers and metadata take {least}"
                )));
            }
        }
        let survey = self.survey(true)?;
        let ((mut output, step), fill) = match self.is_ht() {
            true => (self.fit_ht(&survey, budget, least)?, HT_FILL),
            false => (self.fit_classic(&survey, budget, least)?, CLASSIC_FILL),
        };
        let mut size = self.stream(&output)?.len();
        // With caps, a budget is only a ceiling.
        if size as f64 >= fill * budget as f64 || cap < u64::MAX {
            return Ok(output);
        }
        let mut why = "no cut or step comes closer";
        if step <= FINEST {
            why = "more would not improve it";
            if self.may_be_lossless() {
                drop(output);
                let exact = self
                    .lossless()
                    .and_then(|it| Ok((self.stream(&it)?.len(), it)));
                match exact {
                    Ok(exact) if exact.0 <= budget => {
                        ((size, output), why) = (exact, "it is lossless")
                    }
                    Ok(_) | Err(Error::Unsupported(_)) => output = self.code_at(FINEST)?,
                    Err(error) => return Err(error),
                }
            }
        }
        (self.warnings).push(format!(
            "the file takes {size} of the {budget} bytes allowed: {why}"
        ));
        Ok(output)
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

    /// Also gives the step. `least` is the size of the headers.
    fn fit_ht(&mut self, survey: &Survey, budget: u64, least: u64) -> Result<(Output, f64)> {
        let aim = ((1.0 - self.doubt(budget)) * budget as f64 - least as f64).max(0.0);
        let mut step = self.predict(survey, aim, HT_RATIO)?;
        let mut bracket = Bracket::OPEN;
        loop {
            let output = self.code_at(step)?;
            let size = self.stream(&output)?.len();
            if size <= budget && (size as f64 >= HT_FILL * budget as f64 || step <= FINEST) {
                return Ok((output, step));
            }
            drop(output);
            let ratio = (size.saturating_sub(least) as f64 + 1.0) / (survey.bytes(step) + 1.0);
            match bracket.next(step, size > budget, survey.step_for_bytes(aim / ratio)) {
                Some(next) => step = next.clamp(FINEST, COARSEST),
                None => {
                    let step = bracket.high.unwrap_or(COARSEST);
                    return Ok((self.code_at(step)?, step));
                }
            }
        }
    }

    /// Also gives the step, if it is what keeps the file small, and else infinity.
    fn fit_classic(&mut self, survey: &Survey, budget: u64, least: u64) -> Result<(Output, f64)> {
        let count = self.job.writer.header.components.len() as u64;
        let room = (budget - least).min(self.job.component_bytes.saturating_mul(count)) as f64;
        let aim = (CLASSIC_AIM + self.doubt(budget)) * room;
        let mut step = self.predict(survey, aim, CLASSIC_RATIO)?;
        let mut bracket = Bracket::OPEN;
        loop {
            let mut output = self.code_at(step)?;
            let truncation = Truncation::new(&output, self.layers());
            let (is_full, fill) = self.cut_to(&mut output, &truncation, budget, least)?;
            if is_full || fill >= CLASSIC_FILL {
                return Ok((output, f64::INFINITY));
            } else if step <= FINEST {
                return Ok((output, step));
            }
            let ratio = (fill * room + 1.0) / (survey.bytes(step) + 1.0);
            let next = bracket.next(step, false, survey.step_for_bytes(aim / ratio));
            step = next.unwrap_or(FINEST).max(FINEST);
        }
    }

    /// Cuts the blocks to the budget and the caps. Tells whether the budget left out a pass, and
    /// the share that is used of it or of all the caps, whichever is more.
    fn cut_to(
        &self,
        output: &mut Output,
        truncation: &Truncation,
        budget: u64,
        least: u64,
    ) -> Result<(bool, f64)> {
        let (cap, count) = (
            self.job.component_bytes,
            self.job.writer.header.components.len(),
        );
        let mut allowed = ((budget - least) as f64, vec![cap as f64; count]);
        let mut best = (0, (0.0, Vec::new()), (true, 0.0));
        // What a pass adds to the headers is only estimated, so each try corrects the allowances
        // by what the last one missed, and by a margin that grows.
        for tries in 0..40 {
            let is_full = truncation.keep(&mut output.coded, allowed.0, &allowed.1);
            let stream = self.stream(output)?;
            let (size, shares) = (stream.len(), stream.component_bytes());
            let of_caps = shares.iter().sum::<u64>() as f64 / (cap as f64 * count as f64);
            let outcome = (is_full, (size as f64 / budget as f64).max(of_caps));
            if size <= budget && shares.iter().all(|&share| share <= cap) {
                if !is_full || budget - size <= budget / 2000 {
                    return Ok(outcome);
                }
                if size > best.0 {
                    best = (size, allowed.clone(), outcome);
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
        let (_, allowed, outcome) = best;
        truncation.keep(&mut output.coded, allowed.0, &allowed.1);
        Ok(outcome)
    }

    pub(super) fn reach_psnr(&mut self, target: f64) -> Result<Attempt> {
        let survey = self.survey(false)?;
        let signal = self.samples() as f64 * deepest_peak(&self.job.writer.header).powi(2);
        let error = |psnr: f64| signal / 10_f64.powf(psnr / 10.0);
        let reached = self.search_psnr(&survey, target, &error)?;
        match reached {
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
